#include "graphsh/compaction/prefixes.h"

#include "graphsh/model/names.h"

typedef struct {
    Prefix prefix;
    PrefixId id;
} PrefixEntry;

struct Prefixes {
    const CallTree *tree;
    GPtrArray *entries;
    GHashTable *known; /* a set of the same */
    GStringChunk *strings;
    PrefixId *by_function; /* 1 + the id, or 0 */
};

static guint entry_hash(const void *key)
{
    const Prefix *prefix = key;
    return g_str_hash(prefix->name) + prefix->outer * UINT32_C(0x9e3779b1);
}

static gboolean entry_equal(const void *left, const void *right)
{
    const Prefix *a = left, *b = right;
    return a->outer == b->outer && g_str_equal(a->name, b->name) &&
           g_str_equal(a->module, b->module);
}

Prefixes *prefixes_new(const CallTree *tree)
{
    Prefixes *prefixes = g_new(Prefixes, 1);
    *prefixes = (Prefixes){
        .tree = tree,
        .entries = g_ptr_array_new_with_free_func(g_free),
        .known = g_hash_table_new(entry_hash, entry_equal),
        .strings = g_string_chunk_new(4096),
        .by_function = g_new0(PrefixId, tree_summary(tree)->functions),
    };
    return prefixes;
}

void prefixes_free(Prefixes *prefixes)
{
    g_hash_table_unref(prefixes->known);
    g_ptr_array_unref(prefixes->entries);
    g_string_chunk_free(prefixes->strings);
    g_free(prefixes->by_function);
    g_free(prefixes);
}

uint32_t prefixes_count(const Prefixes *prefixes)
{
    return prefixes->entries->len;
}

const Prefix *prefixes_get(const Prefixes *prefixes, PrefixId id)
{
    return prefixes->entries->pdata[id];
}

static PrefixId extend(Prefixes *prefixes, PrefixId outer, const char *name, const char *module)
{
    PrefixEntry key = {{.outer = outer, .name = name, .module = module}, prefixes_count(prefixes)};
    const PrefixEntry *found = g_hash_table_lookup(prefixes->known, &key);
    if (found)
        return found->id;
    key.prefix.name = g_string_chunk_insert(prefixes->strings, name);
    key.prefix.level = outer == NO_ID ? 1 : (uint8_t)(prefixes_get(prefixes, outer)->level + 1);
    PrefixEntry *entry = g_memdup2(&key, sizeof key);
    g_ptr_array_add(prefixes->entries, entry);
    g_hash_table_add(prefixes->known, entry);
    return entry->id;
}

static PrefixId add_path(Prefixes *prefixes, const TreeFunction *function)
{
    const char *module = function->module;
    PrefixId id = *module ? extend(prefixes, NO_ID, module, module) : NO_ID;
    /* The scope in libzmq::fn_74d30 is the module again. */
    bool is_address = function->source == NAMED_BY_ADDRESS && function->name == function->original;
    g_autoptr(GPtrArray) scopes = name_scopes(is_address ? "" : function->name);
    if (scopes->len == 0 && *function->file)
        g_ptr_array_add(scopes, g_path_get_basename(function->file));
    for (guint i = 0; i < scopes->len; i++)
        id = extend(prefixes, id, scopes->pdata[i], module);
    id = extend(prefixes, id, function->name, module);
    ((PrefixEntry *)prefixes->entries->pdata[id])->prefix.function = function;
    return id;
}

PrefixId prefixes_of_function(Prefixes *prefixes, TreeFunctionId function)
{
    if (!prefixes->by_function[function])
        prefixes->by_function[function] =
            1 + add_path(prefixes, tree_function(prefixes->tree, function));
    return prefixes->by_function[function] - 1;
}

PrefixId prefixes_cut(const Prefixes *prefixes, PrefixId id, uint32_t level)
{
    while (prefixes_get(prefixes, id)->level > level)
        id = prefixes_get(prefixes, id)->outer;
    return id;
}

#include "graphsh/model/stacks.h"

#include "graphsh/model/pool.h"

#include <string.h>

#define ANY_PLACE UINT64_MAX

/* Three numbers that identify a function, a site or a frame, and the id that it was given. */
typedef struct {
    uint64_t parts[3];
    uint32_t id;
} Identity;

/* Where functions are many, most have one site and one frame. So the first of each function is kept
 * by its id, which spares a search in a table too large for the cache. */
typedef struct {
    GPtrArray *firsts;  /* by TreeFunctionId: an Identity, or NULL */
    GHashTable *others; /* a set of Identity */
} Identities;

struct Stacks {
    CallTree *tree;
    GArray *frames;  /* of StackFrame */
    Pool identities; /* all that the next three point to */
    Identities function_ids, site_ids, frame_ids;
    const char *empty; /* the tree's "" */
};

static guint identity_hash(const void *key)
{
    const Identity *identity = key;
    uint64_t hash = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(identity->parts); i++)
        hash = (hash ^ (hash >> 32) ^ identity->parts[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return (guint)(hash >> 32);
}

static gboolean identity_equal(const void *left, const void *right)
{
    const Identity *a = left, *b = right;
    return memcmp(a->parts, b->parts, sizeof a->parts) == 0;
}

static Identities identities_new(void)
{
    return (Identities){g_ptr_array_new(), g_hash_table_new(identity_hash, identity_equal)};
}

static void identities_clear(Identities *ids)
{
    g_ptr_array_unref(ids->firsts);
    g_hash_table_unref(ids->others);
}

/* The id of `identity`, which becomes `identity.id` if it is new. `function` is the one that it
 * belongs to, or NO_ID. */
static uint32_t identify(Stacks *stacks, Identities *ids, TreeFunctionId function,
                         Identity identity)
{
    if (function != NO_ID) {
        if (function >= ids->firsts->len)
            g_ptr_array_set_size(ids->firsts, (int)function + 1);
        if (!ids->firsts->pdata[function])
            ids->firsts->pdata[function] = pool_add(&stacks->identities, &identity);
        const Identity *first = ids->firsts->pdata[function];
        if (identity_equal(first, &identity))
            return first->id;
    }
    const Identity *known = g_hash_table_lookup(ids->others, &identity);
    if (known)
        return known->id;
    g_hash_table_add(ids->others, pool_add(&stacks->identities, &identity));
    return identity.id;
}

/* The index of `row` in `rows`, to which it is added if its identity is new. */
static uint32_t intern(Stacks *stacks, Identities *ids, TreeFunctionId function, Identity identity,
                       GArray *rows, const void *row)
{
    identity.id = rows->len;
    const uint32_t id = identify(stacks, ids, function, identity);
    if (id == rows->len)
        g_array_append_vals(rows, row, 1);
    return id;
}

const char *stacks_keep(Stacks *stacks, const char *text)
{
    return text && *text ? g_string_chunk_insert_const(stacks->tree->strings, text) : stacks->empty;
}

Stacks *stacks_new(CallTree *tree)
{
    Stacks *stacks = g_new(Stacks, 1);
    *stacks = (Stacks){
        .tree = tree,
        .frames = ARRAY_OF(StackFrame),
        .identities = pool_new(sizeof(Identity)),
        .empty = g_string_chunk_insert_const(tree->strings, ""),
        .function_ids = identities_new(),
        .site_ids = identities_new(),
        .frame_ids = identities_new(),
    };
    return stacks;
}

void stacks_free(Stacks *stacks)
{
    g_array_unref(stacks->frames);
    identities_clear(&stacks->function_ids);
    identities_clear(&stacks->site_ids);
    identities_clear(&stacks->frame_ids);
    pool_clear(&stacks->identities);
    g_free(stacks);
}

TreeFunctionId stacks_function(Stacks *stacks, const TreeFunction *function)
{
    TreeFunction row = {
        .name = stacks_keep(stacks, function->name),
        .module = stacks_keep(stacks, function->module),
        .file = stacks_keep(stacks, function->file),
        .source = function->source,
        .build_id = stacks_keep(stacks, function->build_id),
        .address = function->address,
        .file_source = function->file_source,
        .hint = {function->hint.kind,
                 function->hint.kind ? stacks_keep(stacks, function->hint.text) : NULL},
    };
    row.original = row.name;
    bool is_of_one_build = row.source == NAMED_BY_ADDRESS || function_is_inferred(&row);
    Identity identity = {.parts = {(uintptr_t)row.name, (uintptr_t)row.module,
                                   is_of_one_build ? (uintptr_t)row.build_id : 0}};
    GArray *table = stacks->tree->function_table;
    TreeFunctionId id = intern(stacks, &stacks->function_ids, NO_ID, identity, table, &row);
    TreeFunction *known = &g_array_index(table, TreeFunction, id);
    if (!known->brief)
        tree_rename(stacks->tree, id, row.name);
    /* A trace has each function first by its address alone. */
    if (!known->hint.kind)
        known->hint = row.hint;
    if (!*known->file && is_of_one_build) {
        known->file = row.file;
        known->file_source = row.file_source;
    }
    if (row.source == NAMED_BY_MERGED)
        known->source = row.source;
    /* Overloads, and one symbol in two builds, are one function with no one place. */
    if (known->address != row.address || known->build_id != row.build_id)
        known->address = 0;
    if (known->build_id != row.build_id)
        known->build_id = stacks_keep(stacks, "");
    return id;
}

void stacks_name_function(Stacks *stacks, TreeFunctionId id, const char *name, NameSource source)
{
    tree_rename(stacks->tree, id, name);
    TreeFunction *function = &g_array_index(stacks->tree->function_table, TreeFunction, id);
    function->original = function->name;
    function->source = source;
}

TreeSiteId stacks_site(Stacks *stacks, const TreeSite *site)
{
    TreeSite row = *site;
    row.call_file = stacks_keep(stacks, site->call_file);
    Identity identity = {.parts = {(uint64_t)row.flags << 32 | row.function, row.call_line,
                                   (uintptr_t)row.call_file}};
    return intern(stacks, &stacks->site_ids, row.function, identity,
                  stacks->tree->columns.site_table, &row);
}

StackFrameId stacks_push_new(Stacks *stacks, StackFrameId outer, TreeSiteId site)
{
    StackFrame row = {.outer = outer, .site = site};
    if (outer == NO_ID) {
        row.cut = (tree_site(stacks->tree, site)->flags & FRAME_CUT) != 0;
    } else {
        row.cut = stacks_frames(stacks)[outer].cut;
        row.depth = stacks_frames(stacks)[outer].depth + 1;
    }
    return g_array_append_val(stacks->frames, row)->len - 1;
}

StackFrameId stacks_push(Stacks *stacks, StackFrameId outer, const TreeSite *site, uint64_t place)
{
    const Identity identity = {{outer, site->function, place}, stacks->frames->len};
    const StackFrameId id = identify(stacks, &stacks->frame_ids, site->function, identity);
    return id == identity.id ? stacks_push_new(stacks, outer, stacks_site(stacks, site)) : id;
}

StackFrameId stacks_push_path(Stacks *stacks, StackFrameId outer, const TreeSite *site)
{
    StackFrameId id = stacks_push(stacks, outer, site, ANY_PLACE);
    StackFrame *frame = &g_array_index(stacks->frames, StackFrame, id);
    TreeSite common = *tree_site(stacks->tree, frame->site);
    bool is_elsewhere = common.call_line != site->call_line && common.call_line != 0;
    if (is_elsewhere || (common.flags & ~site->flags)) {
        common.flags &= site->flags;
        if (is_elsewhere)
            common.call_line = 0;
        frame->site = stacks_site(stacks, &common);
    }
    return id;
}

StackFrameId stacks_cut_root(Stacks *stacks)
{
    TreeFunction mark = {.name = "::[cut]", .source = NAMED_BY_HEDDLE};
    TreeSite site = {.function = stacks_function(stacks, &mark), .flags = FRAME_CUT};
    return stacks_push(stacks, NO_ID, &site, 0);
}

const StackFrame *stacks_frames(const Stacks *stacks)
{
    return &g_array_index(stacks->frames, StackFrame, 0);
}

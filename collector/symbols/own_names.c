#include "collector/symbols/own_names.h"

#include "collector/symbols/code_scan.h"
#include "collector/symbols/name_strings.h"

struct OwnNames {
    Binary *binary;
    Contents *contents;
    GHashTable *name_strings;
    GHashTable *found; /* OwnName, by start */
};

static void free_name(void *data)
{
    OwnName *name = data;
    g_free((char *)name->name);
    g_free(name);
}

OwnNames *own_names_new(Binary *binary, const Literals *literals, Contents *contents)
{
    OwnNames *names = g_new(OwnNames, 1);
    *names = (OwnNames){binary, contents, name_strings_find(binary, literals),
                        g_hash_table_new_full(NULL, NULL, NULL, free_name)};
    return names;
}

void own_names_free(OwnNames *names)
{
    g_hash_table_unref(names->name_strings);
    g_hash_table_unref(names->found);
    g_free(names);
}

/* A function that has no message of its own may hold only the name of a callee that was inlined
 * into it. A callee's code is seldom the first thing in its caller, or the most of it. */
static bool is_used_early(OwnNames *names, uint64_t start, const Literal *literal)
{
    return code_scan_reaches_load(binary_image(names->binary), start, literal->address,
                                  (CodeDistance){.instructions = 32, .branches = 2});
}

static bool is_used_throughout(const FunctionContents *function, const Literal *literal)
{
    enum { MAX_BYTES_FOR_EACH_USE = 512 };
    return function->bytes <= (uint64_t)literal->load_count * MAX_BYTES_FOR_EACH_USE;
}

/* A name that other functions hold too is that of one which was inlined into some of them. */
static OwnName judge(OwnNames *names, uint64_t start)
{
    enum { EARLY = 1, SOLE = 2 };
    const FunctionContents *function = contents_of(names->contents, start);
    const Literal *best = NULL;
    unsigned best_rank = 0, sole_names = 0;
    bool is_whole = false;
    for (guint i = 0; i < function->literals->len; i++) {
        const Literal *literal = function->literals->pdata[i];
        const NameString kind = GPOINTER_TO_UINT(g_hash_table_lookup(names->name_strings, literal));
        if (kind == NAME_STRING_NONE || kind == NAME_STRING_OF_HEADER)
            continue;
        const unsigned rank =
            (contents_is_sole_user(names->contents, function, literal) ? SOLE : 0) |
            (is_used_early(names, start, literal) ? EARLY : 0);
        sole_names += rank >= SOLE;
        if (rank > best_rank) {
            best = literal;
            best_rank = rank;
            is_whole = kind == NAME_STRING_WHOLE;
        }
    }
    if (!best)
        return (OwnName){0};
    return (OwnName){name_strings_spell(best), is_whole && sole_names == 1 &&
                                                   best_rank == (SOLE | EARLY) &&
                                                   is_used_throughout(function, best)};
}

OwnName own_names_find(OwnNames *names, uint64_t start)
{
    OwnName *name = g_hash_table_lookup(names->found, GSIZE_TO_POINTER(start));
    if (!name) {
        name = g_new(OwnName, 1);
        *name = judge(names, start);
        g_hash_table_insert(names->found, GSIZE_TO_POINTER(start), name);
    }
    return *name;
}

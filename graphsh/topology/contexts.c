#include "graphsh/topology/contexts.h"

#include "common/id_table.h"
#include "graphsh/topology/keys.h"

static uint64_t add_function(uint64_t key, const TreeFunction *function)
{
    return key_add_text(key_add_text(key, function->original), function->module);
}

static uint64_t add_origin(uint64_t key, const Origin *origin)
{
    return key_add(key_add(add_function(key, origin->function), origin->line), origin->offset);
}

/* A line serves before an address: the compiler copies calls, as when it peels a loop. */
static Origin origin_in(const TreeFunction *function, const Trace *trace, const TraceFrame *callee)
{
    const uint64_t start =
        trace_function(trace, trace_frame(trace, callee->parent)->function)->address;
    const bool by_address = !callee->call_line && callee->call_address && start;
    return (Origin){function, callee->call_file, callee->call_line,
                    by_address ? callee->call_address - start : 0};
}

/* Which of its frames lead to a new thread is chance: a vector of threads has another way in each
 * time that it grows. */
static bool is_standard(const TreeFunction *function)
{
    return g_str_has_prefix(function->original, "std::") ||
           g_str_has_prefix(function->original, "__gnu_cxx::");
}

GArray *contexts_stack(const CallTree *tree, InvocationId creation)
{
    GArray *origins = g_array_new(false, false, sizeof(Origin));
    if (creation == NO_ID)
        return origins;
    g_autoptr(GHashTable) seen = id_table_new();
    const Trace *trace = tree_thread(tree, tree_thread_of(tree, creation))->trace;
    const TraceFrame *callee = trace_frame(trace, tree_call(tree, creation).frame);
    bool calls_standard = false;
    for (InvocationId id = tree_parent_of(tree, creation); id != NO_ID && callee->parent != NO_ID;
         id = tree_parent_of(tree, id), callee = trace_frame(trace, callee->parent)) {
        Origin origin = origin_in(tree_function(tree, tree_function_of(tree, id)), trace, callee);
        origin.offset = calls_standard ? 0 : origin.offset;
        calls_standard = is_standard(origin.function);
        if (calls_standard || origin.function->source == NAMED_BY_HEDDLE)
            continue;
        /* From a function's innermost frame, go straight on to the caller of its outermost. */
        const uint64_t key = add_function(0, origin.function);
        const uint32_t inner = id_table_get(seen, key, 0);
        if (inner < origins->len &&
            g_array_index(origins, Origin, inner).function == origin.function) {
            g_array_set_size(origins, inner + 1);
        } else {
            id_table_set(seen, key, 0, origins->len);
            g_array_append_val(origins, origin);
        }
    }
    return origins;
}

char *contexts_name_stem(const char *name)
{
    GString *stem = g_string_new(NULL);
    for (const char *at = name; *at; at++)
        if (!g_ascii_isdigit(*at))
            g_string_append_c(stem, *at);
        else if (!g_ascii_isdigit(at[1]))
            g_string_append_c(stem, '*');
    return g_string_free(stem, false);
}

typedef struct {
    const Lives *lives;
    GHashTable *by_frame; /* an index of `keys`, by trace and FrameId */
    GArray *keys;
} StackKeys;

static uint64_t stack_key(const StackKeys *known, const Life *life)
{
    const CallTree *tree = known->lives->tree;
    const FrameId frame = tree_call(tree, life->creation).frame;
    uint32_t index = id_table_get(known->by_frame, (uintptr_t)life->trace, frame);
    if (index == NO_ID) {
        g_autoptr(GArray) origins = contexts_stack(tree, life->creation);
        uint64_t key = tree_role_of(tree, life->creation);
        for (guint i = 0; i < origins->len; i++)
            key = add_origin(key, &g_array_index(origins, Origin, i));
        index = g_array_append_val(known->keys, key)->len - 1;
        id_table_set(known->by_frame, (uintptr_t)life->trace, frame, index);
    }
    return g_array_index(known->keys, uint64_t, index);
}

static uint64_t entry_key(const Lives *lives, const Life *life)
{
    return life->entry == NO_ID ? 0 : add_function(0, tree_function(lives->tree, life->entry));
}

/* A library may start all its threads in one routine, and tell them apart only by name. */
static uint64_t add_routine_and_name(uint64_t key, const Lives *lives, const Life *life)
{
    g_autofree char *stem = contexts_name_stem(life->name);
    return key_add_text(key_add(key, entry_key(lives, life)), stem);
}

/* What a life adds to its own context and to those of all that it makes. Where no creation was
 * seen, a thread's start routine and name are the best that there is. */
static uint64_t *find_steps(const Lives *lives)
{
    g_autoptr(GHashTable) by_frame = id_table_new();
    g_autoptr(GArray) keys = g_array_new(false, false, sizeof(uint64_t));
    const StackKeys known = {lives, by_frame, keys};
    uint64_t *steps = g_new(uint64_t, lives->count);
    for (LifeId id = 0; id < lives->count; id++) {
        const Life *life = &lives->all[id];
        steps[id] = key_add_text(life->creator != NO_ID, life->program);
        if (life->creation != NO_ID) {
            steps[id] = key_add(steps[id], stack_key(&known, life));
        } else if (!life->is_main) {
            steps[id] = add_routine_and_name(steps[id], lives, life);
        }
    }
    return steps;
}

static uint64_t *chain_steps(const Lives *lives, uint32_t depth)
{
    g_autofree uint64_t *steps = find_steps(lives);
    uint64_t *keys = g_new0(uint64_t, lives->count);
    for (LifeId id = 0; id < lives->count; id++) {
        LifeId maker = id;
        for (uint32_t level = 0; level < depth && maker != NO_ID; level++) {
            keys[id] = key_add(keys[id], steps[maker]);
            maker = lives->all[maker].creator;
        }
    }
    return keys;
}

static bool is_thread(const Lives *lives, LifeId id)
{
    return !lives->all[id].is_main;
}

/* One call may start several routines, from a table. A thread that shows none can be told apart
 * from the others only then. */
static void split_by_entry(const Lives *lives, uint64_t *keys)
{
    enum { FIRST, MIXED };
    g_autoptr(GHashTable) contexts = id_table_new();
    g_autofree uint64_t *entries = g_new0(uint64_t, lives->count);
    for (LifeId id = 0; id < lives->count; id++) {
        if (!is_thread(lives, id) || lives->all[id].entry == NO_ID)
            continue;
        entries[id] = entry_key(lives, &lives->all[id]);
        const LifeId first = id_table_get(contexts, keys[id], FIRST);
        if (first == NO_ID)
            id_table_set(contexts, keys[id], FIRST, id);
        else if (entries[first] != entries[id])
            id_table_set(contexts, keys[id], MIXED, id);
    }
    for (LifeId id = 0; id < lives->count; id++)
        if (id_table_get(contexts, keys[id], MIXED) != NO_ID)
            keys[id] = key_add(keys[id], entries[id]);
}

uint64_t *contexts_find(const Lives *lives, const Standing *standings, uint32_t depth)
{
    uint64_t *keys = chain_steps(lives, depth);
    for (LifeId id = 0; id < lives->count; id++)
        if (!is_thread(lives, id))
            keys[id] = key_add(
                key_add(key_add_text(keys[id], lives->all[id].program), standings[id].tier_rank),
                standings[id].host_rank);
    for (LifeId id = 0; id < lives->count; id++) {
        if (lives->all[id].leader != id)
            keys[id] = key_add(keys[id], keys[lives->all[id].leader]);
        if (depth == 0 && is_thread(lives, id))
            keys[id] = add_routine_and_name(keys[id], lives, &lives->all[id]);
    }
    split_by_entry(lives, keys);
    for (LifeId id = 0; id < lives->count; id++)
        keys[id] = keys[lives->all[id].becomes];
    return keys;
}

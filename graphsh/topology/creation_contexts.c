#include "graphsh/topology/creation_contexts.h"

#include "graphsh/model/thread_names.h"
#include "graphsh/topology/keys.h"

static uint64_t add_function(uint64_t key, const TreeFunction *function)
{
    return key_add_text(key_add_text(key, function->original), function->module);
}

static uint64_t add_frame(uint64_t key, const CreatingFrame *frame)
{
    return key_add(key_add(add_function(key, frame->function), frame->line), frame->offset);
}

/* A line is preferred to an address: the compiler copies calls, as when it peels a loop. */
static CreatingFrame frame_in(const TreeFunction *function, const Trace *trace,
                              const TraceFrame *callee)
{
    const uint64_t start =
        trace_function(trace, trace_frame(trace, callee->parent)->function)->address;
    const bool by_address = !callee->call_line && callee->call_address && start;
    return (CreatingFrame){function, callee->call_file, callee->call_line,
                           by_address ? callee->call_address - start : 0};
}

/* The standard library's frames vary by chance: a vector of threads takes another path whenever
 * it grows. */
static bool is_standard(const TreeFunction *function)
{
    return g_str_has_prefix(function->original, "std::") ||
           g_str_has_prefix(function->original, "__gnu_cxx::");
}

GArray *creation_stack(const CallTree *tree, InvocationId creation)
{
    GArray *frames = ARRAY_OF(CreatingFrame);
    if (creation == NO_ID)
        return frames;
    g_autoptr(GHashTable) seen = id_table_new();
    const Trace *trace = tree_thread(tree, tree_thread_of(tree, creation))->trace;
    const TraceFrame *callee = trace_frame(trace, tree_call(tree, creation).frame);
    bool calls_standard = false;
    for (InvocationId id = tree_parent_of(tree, creation); id != NO_ID && callee->parent != NO_ID;
         id = tree_parent_of(tree, id), callee = trace_frame(trace, callee->parent)) {
        CreatingFrame frame =
            frame_in(tree_function(tree, tree_function_of(tree, id)), trace, callee);
        frame.offset = calls_standard ? 0 : frame.offset;
        calls_standard = is_standard(frame.function);
        if (calls_standard || frame.function->source == NAMED_BY_HEDDLE)
            continue;
        /* From a function's innermost frame, go straight on to the caller of its outermost. */
        const uint64_t key = add_function(0, frame.function);
        const uint32_t inner = id_table_get(seen, key, 0);
        if (inner < frames->len &&
            g_array_index(frames, CreatingFrame, inner).function == frame.function) {
            g_array_set_size(frames, inner + 1);
        } else {
            id_table_set(seen, key, 0, frames->len);
            g_array_append_val(frames, frame);
        }
    }
    return frames;
}

typedef struct {
    const Tasks *tasks;
    GHashTable *by_frame; /* an index of `keys`, by trace and FrameId */
    GArray *keys;
} StackKeys;

static uint64_t stack_key(const StackKeys *known, const Task *task)
{
    const CallTree *tree = known->tasks->tree;
    const FrameId frame = tree_call(tree, task->creation).frame;
    uint32_t index = id_table_get(known->by_frame, (uintptr_t)task->trace, frame);
    if (index == NO_ID) {
        g_autoptr(GArray) frames = creation_stack(tree, task->creation);
        uint64_t key = tree_role_of(tree, task->creation);
        for (guint i = 0; i < frames->len; i++)
            key = add_frame(key, &g_array_index(frames, CreatingFrame, i));
        index = g_array_append_val(known->keys, key)->len - 1;
        id_table_set(known->by_frame, (uintptr_t)task->trace, frame, index);
    }
    return g_array_index(known->keys, uint64_t, index);
}

static uint64_t entry_key(const Tasks *tasks, const Task *task)
{
    return task->entry == NO_ID ? 0 : add_function(0, tree_function(tasks->tree, task->entry));
}

/* A library may start all its threads in one routine, and tell them apart only by name. */
static uint64_t add_routine_and_name(uint64_t key, const Tasks *tasks, const Task *task)
{
    g_autofree char *stem = thread_name_stem(task->name);
    return key_add_text(key_add(key, entry_key(tasks, task)), stem);
}

/* What a task adds to its own context and to those of all that it makes. Where no creation was
 * seen, a thread's start routine and name stand in for it. */
static uint64_t *find_own_keys(const Tasks *tasks)
{
    g_autoptr(GHashTable) by_frame = id_table_new();
    g_autoptr(GArray) keys = ARRAY_OF(uint64_t);
    const StackKeys known = {tasks, by_frame, keys};
    uint64_t *own_keys = g_new(uint64_t, tasks->count);
    for (TaskId id = 0; id < tasks->count; id++) {
        const Task *task = &tasks->all[id];
        own_keys[id] = key_add_text(task->creator != NO_ID, task->program);
        if (task->creation != NO_ID) {
            own_keys[id] = key_add(own_keys[id], stack_key(&known, task));
        } else if (!task->is_main) {
            own_keys[id] = add_routine_and_name(own_keys[id], tasks, task);
        }
    }
    return own_keys;
}

static uint64_t *chain_keys(const Tasks *tasks, uint32_t depth)
{
    g_autofree uint64_t *own_keys = find_own_keys(tasks);
    uint64_t *keys = g_new0(uint64_t, tasks->count);
    for (TaskId id = 0; id < tasks->count; id++) {
        TaskId maker = id;
        for (uint32_t level = 0; level < depth && maker != NO_ID; level++) {
            keys[id] = key_add(keys[id], own_keys[maker]);
            maker = tasks->all[maker].creator;
        }
    }
    return keys;
}

static bool is_thread(const Tasks *tasks, TaskId id)
{
    return !tasks->all[id].is_main;
}

/* One call may start several routines, from a table. A thread that shows none can be told apart
 * from the others only then. */
static void split_by_entry(const Tasks *tasks, uint64_t *keys)
{
    enum { FIRST, MIXED };
    g_autoptr(GHashTable) contexts = id_table_new();
    g_autofree uint64_t *entries = g_new0(uint64_t, tasks->count);
    for (TaskId id = 0; id < tasks->count; id++) {
        if (!is_thread(tasks, id) || tasks->all[id].entry == NO_ID)
            continue;
        entries[id] = entry_key(tasks, &tasks->all[id]);
        const TaskId first = id_table_get(contexts, keys[id], FIRST);
        if (first == NO_ID)
            id_table_set(contexts, keys[id], FIRST, id);
        else if (entries[first] != entries[id])
            id_table_set(contexts, keys[id], MIXED, id);
    }
    for (TaskId id = 0; id < tasks->count; id++)
        if (id_table_get(contexts, keys[id], MIXED) != NO_ID)
            keys[id] = key_add(keys[id], entries[id]);
}

uint64_t *creation_contexts_find(const Tasks *tasks, const TierRank *ranks, uint32_t depth)
{
    uint64_t *keys = chain_keys(tasks, depth);
    for (TaskId id = 0; id < tasks->count; id++)
        if (!is_thread(tasks, id))
            keys[id] = key_add(
                key_add(key_add_text(keys[id], tasks->all[id].program), ranks[id].tier_rank),
                ranks[id].host_rank);
    for (TaskId id = 0; id < tasks->count; id++) {
        if (tasks->all[id].leader != id)
            keys[id] = key_add(keys[id], keys[tasks->all[id].leader]);
        if (depth == 0 && is_thread(tasks, id))
            keys[id] = add_routine_and_name(keys[id], tasks, &tasks->all[id]);
    }
    split_by_entry(tasks, keys);
    for (TaskId id = 0; id < tasks->count; id++)
        keys[id] = keys[tasks->all[id].becomes];
    return keys;
}

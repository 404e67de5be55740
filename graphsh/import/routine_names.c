#include "graphsh/import/routine_names.h"

#include "common/hash_table.h"
#include "common/id_table.h"
#include "graphsh/import/trace_frames.h"
#include "graphsh/model/thread_names.h"

enum { MIN_COMMON_LENGTH = 3 };

struct RoutineNames {
    Stacks *stacks;
    GHashTable *common; /* what its threads' names have in common, by TreeFunctionId */
    GHashTable
        *leaders; /* the main thread, by trace and process; with NO_ID, that they were found */
};

RoutineNames *routine_names_new(Stacks *stacks)
{
    RoutineNames *names = g_new(RoutineNames, 1);
    *names =
        (RoutineNames){stacks, g_hash_table_new_full(NULL, NULL, NULL, g_free), id_table_new()};
    return names;
}

void routine_names_free(RoutineNames *names)
{
    g_hash_table_unref(names->common);
    g_hash_table_unref(names->leaders);
    g_free(names);
}

/* A thread that began before the recording shows its routine only in its stacks. */
static FunctionId routine_in(const Trace *trace, FrameId stack)
{
    FunctionId inner = NO_ID;
    const TraceFrame *frame = trace_frame(trace, stack);
    for (; frame->parent != NO_ID; frame = trace_frame(trace, frame->parent))
        inner = frame->function;
    return g_str_equal(trace_function(trace, frame->function)->name, "::pthread_start_thread")
               ? inner
               : NO_ID;
}

static void find_leaders(RoutineNames *names, const Trace *trace)
{
    for (ThreadId id = 0; id < trace_summary(trace)->threads; id++) {
        const TraceThread *thread = trace_thread(trace, id);
        if (thread->tid == trace_process(trace, thread->process)->pid)
            id_table_set(names->leaders, (uintptr_t)trace, thread->process, id);
    }
    id_table_set(names->leaders, (uintptr_t)trace, NO_ID, 0);
}

/* A thread that nobody named has its creator's name, at first the program's. */
static const char *given_name(RoutineNames *names, const Trace *trace, ThreadId id)
{
    if (id_table_get(names->leaders, (uintptr_t)trace, NO_ID) == NO_ID)
        find_leaders(names, trace);
    const ProcessId process = trace_thread(trace, id)->process;
    const ThreadId leader = id_table_get(names->leaders, (uintptr_t)trace, process);
    const char *name = trace_thread_state(trace, id)->name;
    g_autofree char *program = g_path_get_basename(trace_process(trace, process)->program);
    return g_str_has_prefix(program, name) ||
                   (leader != NO_ID && g_str_equal(name, trace_thread_state(trace, leader)->name))
               ? "*"
               : name;
}

void routine_names_add(RoutineNames *names, const Trace *trace, ThreadId thread, FrameId stack)
{
    FunctionId routine = trace_thread_routine(trace, thread);
    if (routine == NO_ID)
        routine = routine_in(trace, stack);
    const TraceFunction *function = routine == NO_ID ? NULL : trace_function(trace, routine);
    /* libstdc++'s routine starts every std::thread, whatever those in one trace are called. */
    if (!function || function->source != NAMED_BY_ADDRESS ||
        g_str_has_prefix(function->name, "libstdc++::"))
        return;
    void *key = GUINT_TO_POINTER(trace_frames_map_function(trace, names->stacks, routine));
    char *common = g_strdup(g_hash_table_lookup(names->common, key));
    thread_name_merge(&common, given_name(names, trace, thread));
    g_hash_table_insert(names->common, key, common);
}

void routine_names_give(RoutineNames *names)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) repeated = g_hash_table_new(g_str_hash, g_str_equal);
    HASH_TABLE_FOR_EACH(names->common, function, common)
        if (!g_hash_table_add(seen, common))
            g_hash_table_add(repeated, common);
    HASH_TABLE_FOR_EACH(names->common, function, common) {
        if (strcspn(common, "*") < MIN_COMMON_LENGTH || g_hash_table_contains(repeated, common))
            continue;
        g_autofree char *name = g_strdup_printf("::thread[\"%s\"]", (char *)common);
        stacks_name_function(names->stacks, GPOINTER_TO_UINT(function), name, NAMED_BY_THREAD);
    }
}

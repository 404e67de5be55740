#include "graphsh/topology/tasks.h"

#include "common/id_table.h"
#include "common/order.h"
#include "graphsh/causes/channels.h"
#include "graphsh/model/instant_locks.h"
#include "graphsh/profile/threads.h"
#include "graphsh/profile/waiting.h"
#include "trace/process_names.h"

#include <string.h>
#include <sys/wait.h>

/* What is needed only while tasks are being linked to their creators. */
typedef struct {
    uint32_t pid;
    CallId birth;  /* the call that began it, or NO_ID */
    bool is_busy;  /* its image made a thread or process, or moved bytes */
    TaskId before; /* for a leader: the latest earlier one with its pid, or NO_ID */
} TaskLinks;

typedef struct {
    Tasks *tasks;
    TaskLinks *extras;
    GHashTable *creations; /* InvocationId by trace and CallId */
    GHashTable *by_pid;    /* the latest leader, by trace and pid */
    GArray *reapings;      /* of InvocationId: waits that saw a child end */
} Linker;

/* Finds the traces, and where each one's tasks begin. Returns the number of tasks. */
static uint32_t number_tasks(Tasks *tasks)
{
    g_autoptr(GHashTable) firsts = id_table_new();
    uint32_t count = 0;
    for (TreeThreadId id = 0; id < tree_summary(tasks->tree)->threads; id++) {
        const TreeThread *thread = tree_thread(tasks->tree, id);
        if (!thread->trace)
            continue;
        if (id_table_get(firsts, (uintptr_t)thread->trace, 0) == NO_ID) {
            id_table_set(firsts, (uintptr_t)thread->trace, 0, count);
            g_ptr_array_add(tasks->traces, (void *)thread->trace);
            count += trace_summary(thread->trace)->threads;
        }
        tasks->of_thread[id] =
            id_table_get(firsts, (uintptr_t)thread->trace, 0) + thread->trace_thread;
    }
    for (TreeThreadId id = 0; id < tree_summary(tasks->tree)->threads; id++)
        if (!tree_thread(tasks->tree, id)->trace)
            tasks->of_thread[id] = count++;
    return count;
}

static TaskId *find_leaders(const Trace *trace, TaskId first)
{
    TaskId *leaders = no_ids_new(trace_summary(trace)->processes);
    for (ThreadId id = trace_summary(trace)->threads; id-- > 0;)
        leaders[trace_thread(trace, id)->process] = first + id;
    for (ThreadId id = trace_summary(trace)->threads; id-- > 0;) {
        const TraceThread *thread = trace_thread(trace, id);
        if (thread->tid == trace_process(trace, thread->process)->pid)
            leaders[thread->process] = first + id;
    }
    return leaders;
}

/* `known` is any thread of the trace. */
static void add_trace(const Linker *linker, const TreeThread *known, TaskId first)
{
    const Trace *trace = known->trace;
    g_autofree TaskId *leaders = find_leaders(trace, first);
    for (ThreadId id = 0; id < trace_summary(trace)->threads; id++) {
        const TraceThread *thread = trace_thread(trace, id);
        const TraceProcess *process = trace_process(trace, thread->process);
        const TraceThreadState *state = trace_thread_state(trace, id);
        const TreeThread timed = {
            .trace = trace, .trace_thread = id, .origin_ns = known->origin_ns};
        Task *task = &linker->tasks->all[first + id];
        TaskLinks *extra = &linker->extras[first + id];
        task->trace = trace;
        task->trace_thread = id;
        task->leader = leaders[thread->process];
        task->is_main = task->leader == first + id;
        task->program = basename(process->program);
        task->process_name = trace_process_name(trace, thread->process);
        task->name = state->name ? state->name : "";
        task->start_ns = known->origin_ns + thread->start_ns;
        task->end_ns = waiting_thread_end_ns(&timed);
        task->cpu_ns = state->cpu_ns;
        task->has_all_cpu = state->has_all_cpu;
        task->has_exited = state->exited;
        extra->pid = process->pid;
        extra->birth = trace_thread_creator(trace, id);
        if (!task->is_main)
            linker->extras[task->leader].is_busy = true;
        else if (process->origin == ORIGIN_FORK && process->parent != NO_ID)
            task->creator = leaders[process->parent];
    }
}

static void add_tasks(const Linker *linker)
{
    Tasks *tasks = linker->tasks;
    for (TaskId id = 0; id < tasks->count; id++) {
        tasks->all[id] = (Task){.thread = NO_ID,
                                .leader = id,
                                .becomes = id,
                                .creator = NO_ID,
                                .creation = NO_ID,
                                .entry = NO_ID};
        linker->extras[id] = (TaskLinks){.birth = NO_ID, .before = NO_ID};
    }
    for (TreeThreadId id = 0; id < tree_summary(tasks->tree)->threads; id++) {
        const TreeThread *thread = tree_thread(tasks->tree, id);
        Task *task = &tasks->all[tasks->of_thread[id]];
        task->thread = id;
        if (!thread->trace) {
            task->is_main = thread->pid && thread->tid == thread->pid && *thread->name;
            task->program = task->is_main ? thread->name : basename(thread->program);
            task->process_name = task->program;
            task->name = thread->name;
        } else if (!task->trace) {
            add_trace(linker, thread, tasks->of_thread[id] - thread->trace_thread);
        }
    }
}

static void find_entries(Tasks *tasks)
{
    g_autofree TreeFunctionId *entries = threads_find_entries(tasks->tree);
    for (TreeThreadId id = 0; id < tree_summary(tasks->tree)->threads; id++)
        tasks->all[tasks->of_thread[id]].entry = entries[id];
}

static void see_call(const Linker *linker, InvocationId id, Role role)
{
    const Tasks *tasks = linker->tasks;
    const Task *task = &tasks->all[tasks_of_invocation(tasks, id)];
    bool *is_busy = &linker->extras[task->leader].is_busy;
    if (role == ROLE_WAIT_CHILD) {
        g_array_append_val(linker->reapings, id);
    } else if (role != ROLE_SEND && role != ROLE_RECEIVE) {
        id_table_set(linker->creations, (uintptr_t)task->trace, tree_call_of(tasks->tree, id), id);
        *is_busy |= role != ROLE_EXEC;
    } else if (!*is_busy) {
        const TreeCall call = tree_call(tasks->tree, id);
        *is_busy = call_moves_bytes(&call);
    }
}

static void find_creators(const Linker *linker)
{
    const Tasks *tasks = linker->tasks;
    const Bitset *calls = tree_calls_but_instant_locks(tasks->tree);
    BITSET_FOR_EACH(id, calls) {
        const Role role = tree_role_of(tasks->tree, id);
        if (role == ROLE_THREAD_CREATE || (role >= ROLE_FORK && role <= ROLE_WAIT_CHILD) ||
            role == ROLE_SEND || role == ROLE_RECEIVE)
            see_call(linker, id, role);
    }
    for (TaskId id = 0; id < tasks->count; id++) {
        Task *task = &tasks->all[id];
        task->creation =
            id_table_get(linker->creations, (uintptr_t)task->trace, linker->extras[id].birth);
        if (task->creation == NO_ID)
            continue;
        task->creator = tasks_of_invocation(tasks, task->creation);
        task->start_ns = MIN(task->start_ns, tree_call(tasks->tree, task->creation).start_ns);
    }
}

static int compare_starts(const void *left, const void *right, void *all)
{
    const uint64_t a = ((const Task *)all)[*(const TaskId *)left].start_ns;
    const uint64_t b = ((const Task *)all)[*(const TaskId *)right].start_ns;
    return COMPARE(a, b);
}

static void end_by(Task *task, uint64_t time_ns)
{
    task->end_ns = MAX(task->start_ns, MIN(task->end_ns, time_ns));
}

static void end_by_successors(const Linker *linker)
{
    const Tasks *tasks = linker->tasks;
    g_autoptr(GArray) leaders = ARRAY_OF(TaskId);
    for (TaskId id = 0; id < tasks->count; id++)
        if (tasks->all[id].trace && tasks->all[id].leader == id)
            g_array_append_val(leaders, id);
    g_array_sort_with_data(leaders, compare_starts, tasks->all);
    for (guint i = 0; i < leaders->len; i++) {
        const TaskId id = g_array_index(leaders, TaskId, i);
        const Task *task = &tasks->all[id];
        TaskLinks *extra = &linker->extras[id];
        extra->before = id_table_get(linker->by_pid, (uintptr_t)task->trace, extra->pid);
        id_table_set(linker->by_pid, (uintptr_t)task->trace, extra->pid, id);
        if (extra->before != NO_ID)
            end_by(&tasks->all[extra->before], task->start_ns);
    }
}

static void end_by_wait(const Linker *linker, InvocationId wait)
{
    const Tasks *tasks = linker->tasks;
    const TreeCall call = tree_call(tasks->tree, wait);
    const Trace *trace = tasks->all[tasks_of_invocation(tasks, wait)].trace;
    TaskId id = id_table_get(linker->by_pid, (uintptr_t)trace, (uint64_t)call.result);
    while (id != NO_ID && tasks->all[id].start_ns > call.end_ns)
        id = linker->extras[id].before;
    if (id != NO_ID && !WIFSTOPPED((int)call.output) && !WIFCONTINUED((int)call.output))
        end_by(&tasks->all[id], call.end_ns);
}

static void end_by_system(const CallTree *tree, Task *task)
{
    const TreeCall call = tree_call(tree, task->creation);
    const TreeFunction *function = tree_function(tree, tree_function_of(tree, task->creation));
    if (call.flags & CALL_RETURNED && g_str_equal(function->original, "::system"))
        end_by(task, call.end_ns);
}

/* The recorder notices the end of a process some time later. The start of the next image with its
 * pid, its parent's wait or the return of system() is closer. */
static void tighten_ends(const Linker *linker)
{
    const Tasks *tasks = linker->tasks;
    end_by_successors(linker);
    for (guint i = 0; i < linker->reapings->len; i++)
        end_by_wait(linker, g_array_index(linker->reapings, InvocationId, i));
    for (TaskId id = 0; id < tasks->count; id++)
        if (tasks->all[id].is_main && tasks->all[id].creation != NO_ID)
            end_by_system(tasks->tree, &tasks->all[id]);
    for (TaskId id = 0; id < tasks->count; id++) {
        const Task *leader = &tasks->all[tasks->all[id].leader];
        /* A main thread that left by pthread_exit is outlived by the others. */
        if (!leader->has_exited)
            end_by(&tasks->all[id], leader->end_ns);
    }
}

/* The thread whose exec began this image, or NO_ID. */
static TaskId predecessor_of(const Linker *linker, TaskId id)
{
    const Task *task = &linker->tasks->all[id];
    return task->leader == id && task->creator != NO_ID && task->creator != id &&
                   linker->extras[task->creator].pid == linker->extras[id].pid
               ? task->creator
               : NO_ID;
}

static void join_images(const Linker *linker)
{
    const Tasks *tasks = linker->tasks;
    g_autofree uint64_t *inherited_ns = g_new0(uint64_t, tasks->count);
    g_autoptr(Bitset) replaced = bitset_new(tasks->count);
    for (TaskId id = 0; id < tasks->count; id++) {
        const TaskId former = predecessor_of(linker, id);
        if (former != NO_ID && !linker->extras[tasks->all[former].leader].is_busy)
            bitset_add(replaced, former);
    }
    for (TaskId id = 0; id < tasks->count; id++) {
        Task *task = &tasks->all[id];
        if (bitset_has(replaced, id))
            continue;
        TaskId former = predecessor_of(linker, id);
        for (; former != NO_ID && bitset_has(replaced, former) &&
               tasks->all[former].becomes == former;
             former = predecessor_of(linker, id)) {
            Task *first = &tasks->all[former];
            first->becomes = id;
            task->creator = first->creator;
            task->creation = first->creation;
            task->start_ns = first->start_ns;
            task->cpu_ns = MAX(task->cpu_ns, first->cpu_ns);
        }
        /* A thread's CPU clock runs on through an exec. */
        if (former != NO_ID)
            inherited_ns[id] = MIN(task->cpu_ns, tasks->all[former].cpu_ns);
    }
    for (TaskId id = 0; id < tasks->count; id++) {
        Task *task = &tasks->all[id];
        task->cpu_ns -= inherited_ns[id];
        if (task->creator != NO_ID)
            task->creator = tasks->all[task->creator].becomes;
    }
}

Tasks *tasks_new(const CallTree *tree)
{
    Tasks *tasks = g_new(Tasks, 1);
    *tasks = (Tasks){.tree = tree,
                     .of_thread = g_new0(TaskId, tree_summary(tree)->threads),
                     .traces = g_ptr_array_new()};
    tasks->count = number_tasks(tasks);
    tasks->all = g_new0(Task, tasks->count);
    g_autofree TaskLinks *extras = g_new(TaskLinks, tasks->count);
    g_autoptr(GHashTable) creations = id_table_new();
    g_autoptr(GHashTable) by_pid = id_table_new();
    g_autoptr(GArray) reapings = ARRAY_OF(InvocationId);
    const Linker linker = {tasks, extras, creations, by_pid, reapings};
    add_tasks(&linker);
    find_entries(tasks);
    find_creators(&linker);
    tighten_ends(&linker);
    join_images(&linker);
    return tasks;
}

void tasks_free(Tasks *tasks)
{
    g_free(tasks->all);
    g_free(tasks->of_thread);
    g_ptr_array_unref(tasks->traces);
    g_free(tasks);
}

Bitset *tasks_within(const Tasks *tasks, const Bitset *invocations)
{
    Bitset *inside = bitset_new(tasks->count);
    g_autoptr(Bitset) with_calls = bitset_new(tasks->count);
    for (TreeThreadId id = 0; id < tree_summary(tasks->tree)->threads; id++)
        bitset_add(with_calls, tasks->all[tasks->of_thread[id]].becomes);
    BITSET_FOR_EACH(id, invocations)
        bitset_add(inside, tasks_of_invocation(tasks, id));
    const bool is_whole = bitset_count(invocations) == invocations->size;
    for (TaskId id = 0; id < tasks->count; id++) {
        const Task *task = &tasks->all[id];
        if (task->becomes == id && !bitset_has(with_calls, id) &&
            (task->creation == NO_ID ? is_whole : bitset_has(invocations, task->creation)))
            bitset_add(inside, id);
    }
    return inside;
}

#include "graphsh/locks/thread_ends.h"

#include "common/id_table.h"
#include "graphsh/completeness/coverage.h"
#include "graphsh/locks/lock_threads.h"

static bool is_endless_wait(const TreeCall *call)
{
    return !(call->flags & (CALL_RETURNED | CALL_LEFT)) &&
           (role_takes_lock(call->role) || call->role == ROLE_COND_WAIT ||
            call->role == ROLE_THREAD_JOIN);
}

/* Frames from a signal handler or a sample lie under the wait's caller. A thread that was
 * cancelled, or jumped out, is later seen elsewhere, or makes another call from that caller. */
static bool shows_wait_was_left(const CallTree *tree, InvocationId wait, InvocationId later)
{
    const InvocationId parent = tree_parent_of(tree, later), caller = tree_parent_of(tree, wait);
    if (parent == NO_ID || (caller != NO_ID && parent < caller))
        return true;
    const bool is_call =
        tree_call_of(tree, later) != NO_ID && tree_role_of(tree, later) != ROLE_SAMPLE;
    return parent == caller && is_call;
}

static void finish_thread(const CallTree *tree, const Coverage *coverage, TreeThreadId id,
                          ThreadEnd *end)
{
    const TreeThread *thread = tree_thread(tree, id);
    const TraceThreadState *state = trace_thread_state(thread->trace, thread->trace_thread);
    const ProcessId process = trace_thread(thread->trace, thread->trace_thread)->process;
    const uint64_t end_ns = trace_process_watched_until_ns(thread->trace, process);
    end->end_ns = thread->origin_ns + end_ns;
    end->process_ended = end_ns != 0 && end_ns == trace_process_end_ns(thread->trace, process);
    if (end->wait != NO_ID) {
        const uint64_t start_ns = tree_start_ns(tree, end->wait);
        end->end_ns = MAX(end->end_ns, start_ns);
        /* Destructors of thread-local data run, and may block, after the exit is reported. */
        const bool is_over = state->exited && thread->origin_ns + state->end_ns >= start_ns;
        if (is_over || end->exit_ns != UINT64_MAX || !coverage_at(coverage, id, start_ns).is_last)
            end->wait = NO_ID;
    }
    if (state->exited && end->wait == NO_ID)
        end->exit_ns = thread->origin_ns + state->end_ns;
}

/* A thread that is cancelled reports no exit, but a join shows it. */
static void see_call(const CallTree *tree, InvocationId id, GHashTable *by_handle, ThreadEnd *ends)
{
    const TreeThreadId own = tree_thread_of(tree, id);
    const TreeCall call = tree_call(tree, id);
    if (is_endless_wait(&call))
        ends[own].wait = id;
    if (call.role == ROLE_THREAD_START)
        id_table_set(by_handle, (uintptr_t)thread_image(tree_thread(tree, own)), call.object, own);
    if (call.role != ROLE_THREAD_JOIN || !(call.flags & CALL_RETURNED) || call.result != 0)
        return;
    const TreeThreadId joined =
        id_table_get(by_handle, (uintptr_t)thread_image(tree_thread(tree, own)), call.object);
    if (joined != NO_ID)
        ends[joined].exit_ns = MIN(ends[joined].exit_ns, call.end_ns);
}

ThreadEnd *thread_ends_find(const CallTree *tree)
{
    const TreeSummary *summary = tree_summary(tree);
    ThreadEnd *ends = g_new0(ThreadEnd, summary->threads + 1);
    for (TreeThreadId id = 0; id < summary->threads; id++)
        ends[id] = (ThreadEnd){.wait = NO_ID, .exit_ns = UINT64_MAX};
    g_autoptr(GHashTable) by_handle = id_table_new();
    for (InvocationId id = 0; id < summary->invocations; id++) {
        ThreadEnd *end = &ends[tree_thread_of(tree, id)];
        if (end->wait != NO_ID && shows_wait_was_left(tree, end->wait, id))
            end->wait = NO_ID;
        if (tree_call_of(tree, id) != NO_ID && !tree_is_instant_lock_call(tree, id))
            see_call(tree, id, by_handle, ends);
    }
    g_autoptr(Coverage) coverage = coverage_new(tree);
    for (TreeThreadId id = 0; id < summary->threads; id++)
        if (tree_thread(tree, id)->trace)
            finish_thread(tree, coverage, id, &ends[id]);
    return ends;
}

#include "graphsh/requests/thread_calls.h"

#include "common/column.h"
#include "common/gallop.h"
#include "common/parallel.h"
#include "graphsh/causes/waits.h"
#include "graphsh/model/durations.h"
#include "graphsh/model/instant_locks.h"

/* Stands for the action of a call on a channel, until channels and exchanges are known. */
enum { ACTION_ON_CHANNEL = UINT8_MAX };

static CallAction channel_action(const CallTree *tree, const Channels *channels,
                                 const Exchanges *exchanges, InvocationId id)
{
    const EndId end_id = channels_end_of(channels, id);
    if (end_id == NO_ID)
        return ACTION_OTHER;
    if (tree_role_of(tree, id) == ROLE_CONNECT)
        return ACTION_CONNECT;
    const End *end = channels_end(channels, end_id);
    const bool reads = tree_role_of(tree, id) == ROLE_RECEIVE;
    if (end_is_connection(end)) {
        uint32_t count;
        exchanges_shares(exchanges, id, &count);
        if (count > 0)
            return reads ? ACTION_READ : ACTION_WRITE;
        return reads ? ACTION_EMPTY_READ : ACTION_EMPTY_WRITE;
    }
    if (channels_bytes_moved(tree, id) == 0 ||
        (end->kind != CHANNEL_PIPE && end->kind != CHANNEL_EVENTFD))
        return ACTION_OTHER;
    if (reads)
        return ACTION_HAND_OFF_READ;
    return end->kind == CHANNEL_PIPE ? ACTION_PIPE_WRITE : ACTION_EVENTFD_WRITE;
}

static uint8_t lock_action(Role role, int64_t result)
{
    return result != 0 ? ACTION_OTHER : role == ROLE_UNLOCK ? ACTION_UNLOCK : ACTION_LOCK;
}

static uint8_t action_of(const CallTree *tree, InvocationId id, const TreeCall *call)
{
    switch (call->role) {
    case ROLE_LOCK:
    case ROLE_LOCK_SHARED:
    case ROLE_UNLOCK:
        return lock_action(call->role, call->result);
    case ROLE_COND_SIGNAL:
    case ROLE_COND_BROADCAST:
    case ROLE_SEM_POST:
    case ROLE_FUTEX_WAKE:
        return ACTION_SIGNAL;
    case ROLE_THREAD_CREATE:
    case ROLE_FORK:
    case ROLE_SPAWN:
        return ACTION_START;
    case ROLE_SEND:
    case ROLE_RECEIVE:
    case ROLE_CONNECT:
        return ACTION_ON_CHANNEL;
    case ROLE_ACCEPT:
        return ACTION_ACCEPT;
    case ROLE_FUNCTION:
        return ACTION_WATCHED;
    case ROLE_POLL:
        /* A look at a few descriptors that finds nothing, and does not sleep, is no wait. */
        return call->object == 0 && call->result == 0 && call->flags & CALL_RETURNED &&
                       !wait_timed_out(tree, id)
                   ? ACTION_OTHER
                   : ACTION_WAIT;
    default:
        return role_is_wait(call->role) ? ACTION_WAIT : ACTION_OTHER;
    }
}

typedef struct {
    FrameId frame;
    uint8_t action;
} ClassifiedCall;

static inline ClassifiedCall classify(const CallTree *tree, InvocationId id)
{
    if (tree_is_instant_lock_call(tree, id)) {
        const WholeCall call = tree_instant_lock_call(tree, id);
        return (ClassifiedCall){call.frame, lock_action(tree_role_of(tree, id), call.result)};
    }
    const TreeCall call = tree_call(tree, id);
    return (ClassifiedCall){call.frame, action_of(tree, id, &call)};
}

/* Returns, by thread, the number of the first stack of its trace. */
static StackNumber *number_stacks(ThreadCalls *calls)
{
    StackNumber *first = g_new(StackNumber, calls->threads);
    g_autoptr(GHashTable) by_trace = g_hash_table_new(NULL, NULL);
    for (TreeThreadId thread = 0; thread < calls->threads; thread++) {
        const Trace *trace = tree_thread(calls->tree, thread)->trace;
        if (trace && !g_hash_table_contains(by_trace, trace)) {
            g_hash_table_insert(by_trace, (void *)trace, GUINT_TO_POINTER(calls->stacks));
            calls->stacks += trace_summary(trace)->frames;
        }
        first[thread] = GPOINTER_TO_UINT(g_hash_table_lookup(by_trace, trace));
    }
    return first;
}

/* The watched functions whose calls may each be the handler of a request. Others would only come
 * between the calls that tell what a thread is doing. */
static Bitset *find_handlers(Context *context)
{
    enum { MAX_CALLS_PER_EXCHANGE = 8 };
    const CallTree *tree = context->tree;
    const TreeSummary *summary = tree_summary(tree);
    Bitset *handlers = bitset_new(summary->functions);
    if (durations_are_of_many_functions(tree, NULL))
        return handlers;
    bitset_fill(handlers);
    const uint64_t most =
        (uint64_t)MAX_CALLS_PER_EXCHANGE * exchanges_count(context_exchanges(context));
    g_autofree uint32_t *counts = g_new0(uint32_t, summary->functions);
    for (InvocationId id = 0; id < summary->invocations; id++)
        if (tree_role_of(tree, id) == ROLE_FUNCTION && ++counts[tree_function_of(tree, id)] > most)
            bitset_remove(handlers, tree_function_of(tree, id));
    return handlers;
}

/* The watched calls that are no evidence. But a function's request needs one call: its own, or else
 * the first on whose stack it was seen. */
static Bitset *find_passed(Context *context)
{
    const CallTree *tree = context->tree;
    const Bitset *roots = context_request_roots(context);
    Bitset *passed = bitset_new(tree_summary(tree)->invocations);
    if (tree_summary(tree)->probed_calls == 0)
        return passed;
    g_autoptr(Bitset) handlers = find_handlers(context);
    g_autoptr(Bitset) lacking = bitset_new(tree_summary(tree)->threads);
    for (InvocationId id = 0; id < passed->size; id++) {
        const TreeThreadId thread = tree_thread_of(tree, id);
        if (roots && bitset_has(roots, id))
            bitset_add(lacking, thread);
        if (tree_role_of(tree, id) == ROLE_FUNCTION && !bitset_has(lacking, thread) &&
            !bitset_has(handlers, tree_function_of(tree, id)))
            bitset_add(passed, id);
        if (tree_call_of(tree, id) != NO_ID)
            bitset_remove(lacking, thread);
    }
    return passed;
}

static void make_room(ThreadCalls *calls, const Bitset *passed)
{
    const CallExtent *extents = tree_call_extents(calls->tree);
    calls->first = g_new0(CallIndex, calls->threads + 1);
    calls->first_passed = g_new0(CallIndex, calls->threads + 1);
    BitsetWalk walk = bitset_walk(passed);
    for (InvocationId id; bitset_walk_next(&walk, &id);)
        calls->first_passed[tree_thread_of(calls->tree, id) + 1]++;
    for (TreeThreadId thread = 0; thread < calls->threads; thread++) {
        calls->first[thread + 1] =
            calls->first[thread] + extents[thread].count - calls->first_passed[thread + 1];
        calls->first_passed[thread + 1] += calls->first_passed[thread];
    }
    calls->all = column_new(ThreadCall, calls->first[calls->threads]);
    calls->actions = column_new(uint8_t, calls->first[calls->threads]);
    calls->passed = column_new(ThreadCall, calls->first_passed[calls->threads]);
}

static void list_kept(ThreadCalls *calls, const Bitset *kept)
{
    const CallTree *tree = calls->tree;
    g_autofree StackNumber *first_stack = number_stacks(calls);
    g_autofree CallIndex *next = g_memdup2(calls->first, (calls->threads + 1) * sizeof(CallIndex));
    BitsetWalk walk = bitset_walk(kept);
    for (InvocationId id; bitset_walk_next(&walk, &id);) {
        const ClassifiedCall call = classify(tree, id);
        const TreeThreadId thread = tree_thread_of(tree, id);
        const CallIndex at = next[thread]++;
        calls->all[at] = (ThreadCall){id, first_stack[thread] + call.frame};
        calls->actions[at] = call.action;
    }
}

static void list_passed(ThreadCalls *calls, const Bitset *passed)
{
    g_autofree CallIndex *next =
        g_memdup2(calls->first_passed, (calls->threads + 1) * sizeof(CallIndex));
    BitsetWalk walk = bitset_walk(passed);
    for (InvocationId id; bitset_walk_next(&walk, &id);)
        calls->passed[next[tree_thread_of(calls->tree, id)]++] = (ThreadCall){id, NO_ID};
}

typedef struct {
    ThreadCalls *calls;
    const Channels *channels;
    const Exchanges *exchanges;
} ChannelJob;

static void classify_channel_calls(void *data, ParallelPart part)
{
    const ChannelJob *job = data;
    const ThreadCalls *calls = job->calls;
    uint8_t *const end = calls->actions + part.end;
    for (uint8_t *action = calls->actions + part.first;
         action < end && (action = memchr(action, ACTION_ON_CHANNEL, (size_t)(end - action)));
         action++)
        *action = (uint8_t)channel_action(calls->tree, job->channels, job->exchanges,
                                          calls->all[action - calls->actions].id);
}

static void *thread_calls_new(Context *context)
{
    enum { LEAST_PART_CALLS = 1 << 16 };
    const CallTree *tree = context->tree;
    g_autoptr(Bitset) passed = find_passed(context);
    g_autoptr(Bitset) kept = bitset_copy(tree_recorded_calls(tree));
    bitset_subtract(kept, passed);
    ThreadCalls *calls = g_new(ThreadCalls, 1);
    *calls = (ThreadCalls){.tree = tree, .threads = tree_summary(tree)->threads};
    make_room(calls, passed);
    list_kept(calls, kept);
    list_passed(calls, passed);
    /* This comes last, so that another thread can find the exchanges meanwhile. */
    ChannelJob job = {calls, context_channels(context), context_exchanges(context)};
    parallel_divide(calls->first[calls->threads], LEAST_PART_CALLS, classify_channel_calls, &job);
    return calls;
}

static void thread_calls_free(ThreadCalls *calls)
{
    g_free(calls->all);
    g_free(calls->actions);
    g_free(calls->first);
    g_free(calls->passed);
    g_free(calls->first_passed);
    g_free(calls);
}

DEFINE_ANALYSIS(ThreadCalls, thread_calls, "finding requests")

CallIndex thread_calls_find(const ThreadCalls *calls, InvocationId id)
{
    const TreeThreadId thread = tree_thread_of(calls->tree, id);
    return BISECT(at, calls->first[thread], calls->first[thread + 1], calls->all[at].id < id);
}

CallIndex thread_calls_find_near(const ThreadCalls *calls, InvocationId id, CallIndex *recent)
{
    const TreeThreadId thread = tree_thread_of(calls->tree, id);
    const CallIndex first = calls->first[thread], end = calls->first[thread + 1];
    return *recent = GALLOP(at, first, end, CLAMP(*recent, first, end), calls->all[at].id < id);
}

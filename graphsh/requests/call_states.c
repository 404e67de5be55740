#include "graphsh/requests/call_states.h"

#include "graphsh/causes/causes.h"
#include "graphsh/causes/waits.h"
#include "graphsh/completeness/cpu_spans.h"
#include "graphsh/requests/thread_calls.h"

#include <errno.h>

/* No thread is put to sleep and woken again in less. */
enum { SHORTEST_SLEEP_NS = 2000 };
/* How many of a thread's calls are searched for a read's poll, and for the wait before a post. */
enum { POLL_REACH = 1024, HOLD_REACH = 65536 };
/* How many of a futex wait's callers are searched for a lock's slow path. */
enum { LOCK_CALLER_REACH = 8 };

/* Rust's locks, in std and in parking_lot, are inlined but for these. */
static const char *const LOCK_SLOW_PATHS[] = {
    "::lock_contended", "::read_contended",   "::write_contended",
    "::lock_slow",      "::lock_shared_slow", "::lock_exclusive_slow",
};

static bool was_sent_before(Context *context, InvocationId id, const TreeCall *read)
{
    uint32_t count;
    const Delivery *deliveries = channels_deliveries(context_channels(context), id, &count);
    if (count == 0 || deliveries[count - 1].inferred)
        return false;
    const TreeCall write = tree_call(context->tree, deliveries[count - 1].write);
    return write.flags & CALL_RETURNED && write.end_ns <= read->start_ns;
}

InvocationId call_announcing_poll(Context *context, InvocationId read, bool may_wait_turn)
{
    const CallTree *tree = context->tree;
    const ThreadCalls *calls = context_thread_calls(context);
    const Channels *channels = context_channels(context);
    const CallIndex index = thread_calls_find(calls, read),
                    first = calls->first[tree_thread_of(tree, read)];
    for (CallIndex at = index; at-- > first && index - at <= POLL_REACH;) {
        const InvocationId id = calls->all[at].id;
        const Role role = tree_role_of(tree, id);
        if (role_is_wait(role))
            return role == ROLE_POLL && tree_call(tree, id).result > 0 ? id : NO_ID;
        const EndId end = channels_end_of(channels, id);
        if (end != NO_ID && (end == channels_end_of(channels, read) ||
                             (!may_wait_turn && (role == ROLE_SEND ||
                                                 end_is_connection(channels_end(channels, end))))))
            break;
    }
    return NO_ID;
}

/* Whether the thread whose post ended a wait had itself taken that semaphore, as one does a lock or
 * a place in a pool. */
static bool waited_for_holder(Context *context, InvocationId wait)
{
    const Cause post = causes_find(context_causes(context), wait);
    if (post.kind != CAUSE_POST)
        return false;
    const ThreadCalls *calls = context_thread_calls(context);
    const Objects *objects = context_objects(context);
    const CallIndex index = thread_calls_find(calls, post.cause),
                    first = calls->first[tree_thread_of(context->tree, post.cause)];
    for (CallIndex at = index; at-- > first && index - at <= HOLD_REACH;) {
        if (objects_of(objects, calls->all[at].id) != objects_of(objects, wait))
            continue;
        const TreeCall call = thread_calls_get(calls, at);
        if (call.result == 0)
            return call.role == ROLE_SEM_WAIT;
    }
    return false;
}

static bool is_under_lock_slow_path(const CallTree *tree, InvocationId id)
{
    for (int i = 0; i < LOCK_CALLER_REACH && (id = tree_parent_of(tree, id)) != NO_ID; i++)
        for (size_t path = 0; path < G_N_ELEMENTS(LOCK_SLOW_PATHS); path++)
            if (g_str_has_suffix(tree_function(tree, tree_function_of(tree, id))->name,
                                 LOCK_SLOW_PATHS[path]))
                return true;
    return false;
}

static CriticalState state_of_wait(Context *context, InvocationId id, const TreeCall *call)
{
    if (call->role == ROLE_SEM_WAIT && call->flags & CALL_WAITED)
        return waited_for_holder(context, id) ? CRITICAL_LOCK : CRITICAL_WAITING;
    /* A semaphore that looked free may yet have been taken by another thread first. */
    const bool was_free =
        call->role == ROLE_SEM_WAIT && call->end_ns - call->start_ns < SHORTEST_WAIT_NS;
    const bool had_changed = call->role == ROLE_FUTEX_WAIT && call->result == -EAGAIN;
    if (was_free || had_changed || cpu_spans_deny_blocking(context_cpu_spans(context), id))
        return CRITICAL_RUNNING;
    return call->role == ROLE_FUTEX_WAIT && is_under_lock_slow_path(context->tree, id)
               ? CRITICAL_LOCK
               : CRITICAL_WAITING;
}

CriticalState call_state(Context *context, InvocationId id, bool is_reply, bool was_sent)
{
    const TreeCall call = tree_call(context->tree, id);
    if (call.end_ns - call.start_ns < SHORTEST_SLEEP_NS && !(call.flags & CALL_WAITED))
        return CRITICAL_RUNNING;
    if (call.role == ROLE_SLEEP)
        return CRITICAL_SLEEP;
    if (call.role == ROLE_SYNC)
        return CRITICAL_DISK;
    if (role_is_wait(call.role))
        return state_of_wait(context, id, &call);
    if (call.flags & CALL_WAITED)
        return CRITICAL_LOCK;
    const bool may_block = call.role == ROLE_RECEIVE && call.result >= 0 && !was_sent &&
                           !was_sent_before(context, id, &call) &&
                           call_announcing_poll(context, id, is_reply) == NO_ID &&
                           !cpu_spans_deny_blocking(context_cpu_spans(context), id);
    return may_block ? CRITICAL_WAITING : CRITICAL_RUNNING;
}

InvocationId call_waker(Context *context, InvocationId wait)
{
    const Cause cause = causes_find(context_causes(context), wait);
    const bool wakes =
        cause.kind == CAUSE_SIGNAL || cause.kind == CAUSE_POST || cause.kind == CAUSE_FUTEX;
    return wakes && !cause.inferred ? cause.cause : NO_ID;
}

uint64_t call_woken_ns(Context *context, InvocationId wait, InvocationId wake)
{
    const TreeCall call = tree_call(context->tree, wait);
    const uint64_t woken_ns = MAX(call.start_ns, tree_end_ns(context->tree, wake));
    /* A condition wait has yet to take its mutex. */
    return call.role != ROLE_COND_WAIT && call.end_ns >= woken_ns + SHORTEST_WAIT_NS ? woken_ns
                                                                                     : call.end_ns;
}

InvocationId call_woken_late_by_arrival(Context *context, const Request *request)
{
    if (request->arrival != ARRIVAL_KERNEL)
        return NO_ID;
    const InvocationId poll = call_announcing_poll(context, request->first_read, true);
    const InvocationId sleeper = poll == NO_ID ? request->first_read : poll;
    const TreeCall call = tree_call(context->tree, sleeper);
    return call.start_ns <= request->start_ns &&
                   call.end_ns >= request->start_ns + request->early_ns + SHORTEST_WAIT_NS
               ? sleeper
               : NO_ID;
}

bool call_is_work(Context *context, InvocationId id, CriticalState state)
{
    const Role role = tree_role_of(context->tree, id);
    return state == CRITICAL_SLEEP || ((role == ROLE_RECEIVE || role == ROLE_POLL) &&
                                       requests_of(context_requests(context), id) != NO_ID);
}

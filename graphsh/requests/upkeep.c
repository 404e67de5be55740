#include "graphsh/requests/upkeep.h"

#include "graphsh/causes/waits.h"
#include "graphsh/completeness/cpu_spans.h"
#include "graphsh/requests/call_states.h"
#include "graphsh/requests/thread_calls.h"

/* Less is a loop's way from one call to the next. */
enum { SHORTEST_UPKEEP_NS = 50000 };

/* A thread may sleep for want of work, and a new one was waited for. */
static bool may_be_idle(Context *context, InvocationId id)
{
    const Role role = tree_role_of(context->tree, id);
    return role_is_wait(role) || role == ROLE_ACCEPT || role == ROLE_SLEEP ||
           role == ROLE_THREAD_START || call_state(context, id, false, false) == CRITICAL_WAITING;
}

/* Between two calls. */
static bool may_have_blocked(Context *context, TreeThreadId thread, uint64_t from_ns,
                             uint64_t to_ns)
{
    const CpuSpans *spans = context_cpu_spans(context);
    if (to_ns <= from_ns || cpu_spans_deny_blocking_within(spans, thread, from_ns, to_ns))
        return false;
    const uint64_t middle_ns = from_ns + (to_ns - from_ns) / 2;
    const CpuSpanRange found = cpu_spans_within(spans, thread, middle_ns, middle_ns + 1);
    return to_ns - from_ns >= SURELY_MEASURED_NS ||
           (found.begin != found.end && found.begin->switches & SWITCH_BLOCKED);
}

static void add(GArray *stretches, uint64_t start_ns, uint64_t end_ns)
{
    if (end_ns >= start_ns + SHORTEST_UPKEEP_NS)
        g_array_append_vals(stretches, &(Upkeep){start_ns, end_ns}, 1);
}

GArray *upkeep_find(Context *context, const Journey *journey, InvocationId read, uint64_t from_ns,
                    uint64_t to_ns)
{
    GArray *stretches = ARRAY_OF(Upkeep);
    const ThreadCalls *calls = context_thread_calls(context);
    const Channels *channels = context_channels(context);
    const TreeThreadId thread = tree_thread_of(context->tree, read);
    uint64_t next_ns = tree_start_ns(context->tree, read), end_ns = next_ns;
    /* After its last wait, only a call on another connection shows that it turned aside. */
    bool is_on_way = true;
    for (CallIndex at = thread_calls_find(calls, read);
         next_ns > from_ns && at-- > calls->first[thread];) {
        const InvocationId id = calls->all[at].id;
        const TreeCall call = thread_calls_get(calls, at);
        const EndId end = channels_end_of(channels, id);
        const bool is_idle = may_be_idle(context, id);
        const bool is_handshake = end == channels_end_of(channels, read) && call.start_ns > from_ns;
        const bool is_own = !is_idle && (is_handshake || journey_has_call(journey, id));
        const bool is_for_read = call.end_ns > from_ns && (is_own || (is_idle && is_on_way));
        const bool blocked = may_have_blocked(context, thread, call.end_ns, next_ns);
        if (is_idle || is_own || blocked) {
            if (!is_for_read && !(blocked && is_on_way))
                add(stretches, MAX(blocked ? next_ns : call.end_ns, from_ns), MIN(end_ns, to_ns));
            end_ns = is_idle || is_own ? call.start_ns : call.end_ns;
        }
        is_on_way &=
            !is_idle && (is_own || end == NO_ID || !end_is_connection(channels_end(channels, end)));
        next_ns = call.start_ns;
    }
    add(stretches, MAX(next_ns, from_ns), MIN(end_ns, to_ns));
    return stretches;
}

#include "graphsh/requests/queued_behind.h"

#include "common/order.h"
#include "graphsh/requests/running_functions.h"
#include "graphsh/requests/thread_calls.h"

static uint64_t overlap_ns(const CriticalStep *step, uint64_t start_ns, uint64_t end_ns)
{
    return CLAMP(end_ns, step->start_ns, step->end_ns) -
           CLAMP(start_ns, step->start_ns, step->end_ns);
}

/* The time between two calls goes with the earlier, unless that is no request's or is a reply. */
static RequestId find_owner(Context *context, const ThreadCalls *calls, CallIndex before)
{
    const Requests *requests = context_requests(context);
    const InvocationId id = calls->all[before].id;
    const RequestId owner = requests_of(requests, id);
    return owner != NO_ID && requests_get(requests, owner)->last_write != id
               ? owner
               : requests_of(requests, calls->all[before + 1].id);
}

/* True once a request has had half of the step. */
static bool charge(GHashTable *totals, const CriticalStep *step, RequestId owner, uint64_t time_ns)
{
    void *key = GUINT_TO_POINTER(owner);
    time_ns += GPOINTER_TO_SIZE(g_hash_table_lookup(totals, key));
    g_hash_table_insert(totals, key, GSIZE_TO_POINTER(time_ns));
    return owner != NO_ID && 2 * time_ns > critical_step_ns(step);
}

QueuedBehind queued_behind_find(Context *context, const CriticalStep *step)
{
    const ThreadCalls *calls = context_thread_calls(context);
    const TreeThreadId thread = tree_thread_of(context->tree, step->call);
    const CallIndex first = calls->first[thread], beyond = calls->first[thread + 1];
    g_autoptr(GHashTable) totals = g_hash_table_new(NULL, NULL);
    QueuedBehind behind = {NO_ID, NO_ID, NO_ID};
    for (CallIndex at =
             BISECT(i, first, beyond, thread_calls_get(calls, i).end_ns < step->start_ns);
         at < beyond; at++) {
        const TreeCall call = thread_calls_get(calls, at);
        const RequestId owner = requests_of(context_requests(context), calls->all[at].id);
        const uint64_t within_ns = overlap_ns(step, call.start_ns, call.end_ns);
        if (2 * within_ns > critical_step_ns(step))
            behind.call = calls->all[at].id;
        if (charge(totals, step, owner, within_ns))
            behind.request = owner;
        const RequestId earlier = at > first ? find_owner(context, calls, at - 1) : NO_ID;
        if (earlier != NO_ID &&
            charge(totals, step, earlier,
                   overlap_ns(step, thread_calls_get(calls, at - 1).end_ns, call.start_ns)))
            behind.request = earlier;
        if (call.end_ns >= step->end_ns)
            break;
    }
    if (behind.request ==
        requests_of(context_requests(context), step->waiter == NO_ID ? step->call : step->waiter))
        behind.request = NO_ID;
    behind.function = behind.call == NO_ID ? running_functions_sampled(context, step)
                                           : running_functions_caller(context->tree, behind.call);
    return behind;
}

static const char *name_of(const CallTree *tree, TreeFunctionId function)
{
    const char *brief = tree_function(tree, function)->brief;
    return brief + (g_str_has_prefix(brief, "::") ? 2 : 0);
}

void queued_behind_append(Context *context, const QueuedBehind *behind, GString *text)
{
    const CallTree *tree = context->tree;
    if (behind->request == NO_ID) {
        g_string_append(text, "behind other work");
    } else {
        const char *operation = requests_get(context_requests(context), behind->request)->operation;
        g_string_append_printf(text, "behind another request%s%s", operation ? "'s " : "",
                               operation ?: "");
    }
    if (behind->call != NO_ID)
        g_string_append_printf(text, ", in %s",
                               name_of(tree, tree_function_of(tree, behind->call)));
    if (behind->function != NO_ID)
        g_string_append_printf(text, "%s %s", behind->call == NO_ID ? ", in" : " under",
                               name_of(tree, behind->function));
}

#include "graphsh/requests/critical.h"

#include "graphsh/objects/objects.h"
#include "graphsh/requests/critical_walk.h"
#include "graphsh/requests/off_processor.h"
#include "graphsh/requests/running_functions.h"
#include "graphsh/requests/thread_calls.h"

InvocationId critical_holder(Context *context, const CriticalStep *segment)
{
    if (segment->kind != CRITICAL_LOCK)
        return NO_ID;
    const Cause release = causes_find(context_causes(context), segment->call);
    return release.inferred ? NO_ID : release.cause;
}

const char *critical_holder_verb(Context *context, const CriticalStep *step)
{
    const InvocationId release = critical_holder(context, step);
    const ThreadCalls *calls = context_thread_calls(context);
    const Objects *objects = context_objects(context);
    const TreeCall wait = tree_call(context->tree, step->call);
    const uint64_t early_ns = wait.start_ns + (wait.end_ns - wait.start_ns) / 10;
    const CallIndex first = calls->first[tree_thread_of(context->tree, release)];
    for (CallIndex at = thread_calls_find(calls, release);
         at-- > first && thread_calls_get(calls, at).end_ns > early_ns;)
        if (calls->actions[at] == ACTION_LOCK &&
            objects_of(objects, calls->all[at].id) == objects_of(objects, step->call))
            return "last held";
    return "held";
}

/* The longest that any one thread of a process was held up within a step. */
static uint64_t stalled_ns_in_process(Context *context, const CriticalStep *step)
{
    const CallTree *tree = context->tree;
    const Stalls *stalls = context_stalls(context);
    if (stalls_within_ns(stalls, NO_ID, step->start_ns, step->end_ns) == 0)
        return 0;
    const TreeThread *own = tree_thread(tree, tree_thread_of(tree, step->call));
    uint64_t longest_ns = 0;
    for (TreeThreadId id = 0; id < tree_summary(tree)->threads; id++)
        if (tree_thread(tree, id)->pid == own->pid && tree_thread(tree, id)->trace == own->trace)
            longest_ns =
                MAX(longest_ns, stalls_within_ns(stalls, id, step->start_ns, step->end_ns));
    return longest_ns;
}

static uint64_t stalled_ns_of(Context *context, const Request *request, const CriticalStep *step)
{
    /* Unread bytes wait for whichever thread polls or accepts for the one that reads them. */
    if (step->kind == CRITICAL_TRANSIT || step->is_upkeep ||
        (step->kind == CRITICAL_WAITING && step->end_ns <= request->read_ns))
        return stalled_ns_in_process(context, step);
    const InvocationId holder = critical_holder(context, step);
    const TreeThreadId thread =
        tree_thread_of(context->tree, holder == NO_ID ? step->call : holder);
    return stalls_within_ns(context_stalls(context), thread, step->start_ns, step->end_ns);
}

GArray *critical_path(Context *context, RequestId id)
{
    const Requests *requests = context_requests(context);
    g_auto(Journey) journey = requests_journey(requests, id);
    g_autoptr(GArray) walked = critical_walk(context, requests_get(requests, id), &journey);
    GArray *path = off_processor_split(context, walked);
    for (guint i = 0; i < path->len; i++) {
        CriticalStep *step = &g_array_index(path, CriticalStep, i);
        step->stalled_ns = stalled_ns_of(context, requests_get(requests, id), step);
    }
    running_functions_name(context, &journey, path);
    return path;
}

uint64_t critical_stalled_ns(Context *context, RequestId id)
{
    const Request *request = requests_get(context_requests(context), id);
    if (stalls_within_ns(context_stalls(context), NO_ID, request->start_ns, request->end_ns) == 0)
        return 0;
    g_auto(Journey) journey = requests_journey(context_requests(context), id);
    g_autoptr(GArray) path = critical_walk(context, request, &journey);
    uint64_t stalled_ns = 0;
    FOR_EACH(CriticalStep, step, path)
        stalled_ns += stalled_ns_of(context, request, step);
    return stalled_ns;
}

const char *critical_backend(Context *context, const CriticalStep *step)
{
    const Channels *channels = context_channels(context);
    const EndId id = channels_end_of(channels, step->reply == NO_ID ? step->call : step->reply);
    if (step->kind != CRITICAL_WAITING || step->is_outside_calls || id == NO_ID)
        return NULL;
    const End *end = channels_end(channels, id);
    /* After an attach it is not known who opened a connection, so a client's looks the same. */
    const bool is_backend = end_is_connection(end) && end->opening != OPENED_BY_ACCEPT &&
                            (step->reply != NO_ID || end->opening == OPENED_BY_CONNECT);
    return is_backend && end->peer == NO_ID && *end->remote ? end->remote : NULL;
}

const char *critical_state_name(CriticalState kind)
{
    static const char *const names[] = {"running", "lock",  "queued", "transit",
                                        "waiting", "sleep", "disk",   "preempted"};
    return names[kind];
}

#include "graphsh/requests/window_doubts.h"

/* A server's queues and loops are not learnt from fewer. */
enum { LEAST_REQUESTS = 100 };
/* Waits that are rarer than this are taken for the program's own upkeep. */
enum { REQUESTS_PER_UNJUDGED_WAIT = 1000 };

/* What a window shows of one process. */
typedef struct {
    bool serves, calls; /* it has incoming exchanges, and outgoing ones */
    bool hands_off;     /* one of its threads ended another's wait */
    uint32_t unjudged;  /* how many such waits were of unjudged stacks */
} ProcessView;

static void see_waits(const Evidence *evidence, const Loops *loops, TreeThreadId thread,
                      ProcessView *view)
{
    const ThreadCalls *calls = evidence->calls;
    THREAD_FOR_EACH_CALL(at, calls, thread)
    {
        if (calls->actions[at] != ACTION_WAIT && calls->actions[at] != ACTION_HAND_OFF_READ)
            continue;
        const InvocationId cause = causes_find(evidence->causes, calls->all[at].id).cause;
        if (cause == NO_ID || evidence_process_of(evidence, cause) != evidence->process_of[thread])
            continue;
        view->hands_off = true;
        view->unjudged += bitset_has(loops->unjudged, calls->all[at].stack) &&
                          !loops_has(loops, calls, at, STACK_IDLE);
    }
}

/* By process. */
static ProcessView *view_processes(const Evidence *evidence, const Loops *loops)
{
    ProcessView *views = g_new0(ProcessView, evidence->processes);
    for (TreeThreadId id = 0; id < evidence->calls->threads; id++)
        see_waits(evidence, loops, id, &views[evidence->process_of[id]]);
    for (ExchangeId id = 0; id < exchanges_count(evidence->exchanges); id++) {
        const Exchange *exchange = exchanges_get(evidence->exchanges, id);
        if (exchange->call.first == NO_ID)
            continue;
        ProcessView *view = &views[evidence_process_of(evidence, exchange->call.first)];
        view->serves |= exchange->is_incoming;
        view->calls |= !exchange->is_incoming;
    }
    FOR_EACH(const UncalledReply, reply, exchanges_uncalled_replies(evidence->exchanges))
        views[evidence_process_of(evidence, reply->write)].serves |= reply->is_likely;
    return views;
}

/* Threads that neither hand work on nor call other servers show whose work they do. A reply shows
 * where it ends, but a one-way request ends with a round of its thread's loop. */
static void doubt_work(const Evidence *evidence, const ProcessView *views, Request *request)
{
    const ProcessNumber process = evidence_process_of(evidence, request->first_read);
    const ProcessView *view = &views[process];
    const uint32_t requests = evidence->first_span[process + 1] - evidence->first_span[process];
    if ((view->hands_off || view->calls) &&
        evidence_meets_cut(evidence, process, request->start_ns, request->end_ns))
        request->doubts |= request_doubt_bit(REQUEST_DOUBT_WINDOW_EDGE);
    if (((view->hands_off || request->one_way) && requests < LEAST_REQUESTS) ||
        view->unjudged > requests / REQUESTS_PER_UNJUDGED_WAIT)
        request->doubts |= request_doubt_bit(REQUEST_DOUBT_WINDOW_SHORT);
}

/* Whether a traced client may have sent it before the window began, or for a request that is cut.
 * One that outlasts the window at both ends leaves no sign of itself. */
static bool may_lack_sender(const Evidence *evidence, const ProcessView *views,
                            const Request *request, bool is_first_on_end)
{
    const ExchangeId peer = exchanges_get(evidence->exchanges, request->exchange)->peer;
    if (peer == NO_ID)
        return is_first_on_end &&
               channels_end(evidence->channels, request->connection)->peer != NO_ID;
    const InvocationId send = exchanges_get(evidence->exchanges, peer)->call.first;
    const ProcessNumber sender = send == NO_ID ? NO_ID : evidence_process_of(evidence, send);
    return sender != NO_ID && views[sender].serves && request->parent == NO_ID;
}

void window_doubts_raise(const Evidence *evidence, const Loops *loops)
{
    if (!evidence->uncut)
        return;
    g_autofree ProcessView *views = view_processes(evidence, loops);
    g_autoptr(Bitset) used_ends = bitset_new(channels_count(evidence->channels));
    for (RequestId id = 0; id < evidence->request_count; id++) {
        Request *request = &evidence->requests[id];
        doubt_work(evidence, views, request);
        if (request->root != NO_ID)
            continue;
        if (may_lack_sender(evidence, views, request, !bitset_has(used_ends, request->connection)))
            request->doubts |= request_doubt_bit(REQUEST_DOUBT_WINDOW_EDGE);
        bitset_add(used_ends, request->connection);
    }
}

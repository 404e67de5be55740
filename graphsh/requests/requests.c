#include "graphsh/requests/requests.h"

#include "graphsh/requests/labelling.h"
#include "graphsh/requests/loops.h"
#include "graphsh/requests/partial.h"
#include "graphsh/requests/passed_calls.h"
#include "graphsh/requests/requests_data.h"
#include "graphsh/requests/segments.h"
#include "graphsh/requests/window_doubts.h"

static RequestDoubts doubts_of_translation(const Requests *requests, const Exchange *exchange)
{
    static const RequestDoubts doubts[] = {
        [TRANSLATION_INFERRED] = 1U << REQUEST_DOUBT_TRANSLATED,
        [TRANSLATION_UNDECIDED] = 1U << REQUEST_DOUBT_UNDECIDED_PEER,
    };
    return doubts[channels_end(requests->channels, exchange->end)->translation];
}

/* A request's parent is the owner of the same exchange at its client's end. */
static void find_parent(Requests *requests, const Labelling *labelling, RequestId id)
{
    Request *request = &requests->all[id];
    const Exchange *exchange = exchanges_get(requests->exchanges, request->exchange);
    request->doubts |= doubts_of_translation(requests, exchange);
    const ExchangeId peer = exchange->peer;
    const SegmentLabel label = peer == NO_ID ? NO_LABEL : labelling->exchanges[peer];
    if (label.certainty != CERTAINTY_NONE && (label.certainty != CERTAINTY_SURE || label.is_batch))
        request->doubts |= request_doubt_bit(REQUEST_DOUBT_PARENT);
    /* An earlier id rules out a circle. */
    if (!label.is_batch && label.owner < id)
        request->parent = label.owner;
}

static void find_parents(Requests *requests, const Labelling *labelling)
{
    requests->first_child = no_ids_new(requests->count);
    requests->next_sibling = no_ids_new(requests->count);
    for (RequestId id = requests->count; id-- > 0;) {
        if (requests->all[id].root == NO_ID)
            find_parent(requests, labelling, id);
        const RequestId parent = requests->all[id].parent;
        if (parent == NO_ID)
            continue;
        requests->next_sibling[id] = requests->first_child[parent];
        requests->first_child[parent] = id;
    }
}

/* A traced server may have read a call before its recording began, so that it cannot be followed.
 * Under TLS, the request that was found for a call may be its neighbour's. */
static void doubt_unpaired_calls(Requests *requests, const Labelling *labelling)
{
    for (ExchangeId id = 0; id < exchanges_count(requests->exchanges); id++) {
        const Exchange *call = exchanges_get(requests->exchanges, id);
        const SegmentLabel label = labelling->exchanges[id];
        if (call->is_incoming || label.owner == NO_ID || label.is_batch)
            continue;
        RequestDoubts *doubts = &requests->all[label.owner].doubts;
        *doubts |= doubts_of_translation(requests, call);
        if (call->peer != NO_ID) {
            if (exchanges_get(requests->exchanges, call->peer)->doubts &
                request_doubt_bit(REQUEST_DOUBT_PARENT))
                *doubts |= request_doubt_bit(REQUEST_DOUBT_BACKEND_CALLS);
        } else if (!call->one_way && channels_end(requests->channels, call->end)->peer != NO_ID) {
            *doubts |= request_doubt_bit(REQUEST_DOUBT_UNPAIRED_CALL);
        }
    }
}

static void list_backend_calls(Requests *requests, const Labelling *labelling)
{
    requests->first_backend_call = no_ids_new(requests->count);
    requests->next_backend_call = no_ids_new(exchanges_count(requests->exchanges));
    for (ExchangeId id = exchanges_count(requests->exchanges); id-- > 0;) {
        const SegmentLabel label = labelling->exchanges[id];
        if (exchanges_get(requests->exchanges, id)->is_incoming || label.owner == NO_ID ||
            label.is_batch)
            continue;
        requests->next_backend_call[id] = requests->first_backend_call[label.owner];
        requests->first_backend_call[label.owner] = id;
    }
}

static void run_passes(Requests *requests, const Evidence *evidence)
{
    g_auto(Loops) loops = loops_learn(evidence);
    g_auto(LockedJobs) jobs = locked_jobs_find(evidence);
    g_auto(Segments) segments = segments_find(evidence, &loops, &jobs);
    g_auto(Labelling) labelling = labelling_find(evidence, &segments);
    const RequestWork work = request_work_find(evidence, &segments, &labelling);
    for (RequestId id = 0; id < requests->count; id++)
        requests->all[id].doubts |= work.doubts[id];
    requests->work = work;
    const RequestLists passed = passed_calls_assign(evidence, &work.ranges);
    requests->passed = passed;
    find_parents(requests, &labelling);
    doubt_unpaired_calls(requests, &labelling);
    list_backend_calls(requests, &labelling);
    window_doubts_raise(evidence, &loops);
}

static void end_with_work(Requests *requests, Request *request, const CallRange *range)
{
    const InvocationId last = requests->calls->all[range->end - 1].id;
    if (last > request->last_write) {
        request->last_write = last;
        request->end_ns = MAX(request->end_ns, tree_start_ns(requests->tree, last));
    }
}

static void enter_work(Requests *requests)
{
    requests->served = call_owners_find(requests->calls, requests->count, &requests->work.ranges,
                                        &requests->passed);
    g_autofree RequestId *last_of_thread = no_ids_new(requests->calls->threads);
    for (RequestId id = 0; id < requests->count; id++) {
        Request *request = &requests->all[id];
        REQUEST_FOR_EACH(CallRange, range, requests->work.ranges, id)
        {
            const TreeThreadId thread =
                tree_thread_of(requests->tree, requests->calls->all[range->begin].id);
            request->threads += last_of_thread[thread] != id;
            last_of_thread[thread] = id;
            if (request->one_way)
                end_with_work(requests, request, range);
        }
        /* A function may have made no call but those of the requests within it. */
        request->threads = MAX(request->threads, 1);
    }
}

void requests_prepare(Context *context)
{
    bool may_have_requests = context->request_roots != NULL;
    for (uint32_t i = 0; i < tree_trace_count(context->tree); i++)
        may_have_requests |= trace_summary(tree_trace(context->tree, i))->descriptors > 0;
    if (may_have_requests)
        CONTEXT_PREPARE(context, &ties_analysis, &objects_analysis, &causes_analysis,
                        &thread_calls_analysis);
}

static void *requests_new(Context *context)
{
    requests_prepare(context);
    g_auto(Evidence) evidence = evidence_gather(context);
    Requests *requests = g_new(Requests, 1);
    *requests = (Requests){.tree = context->tree,
                           .channels = evidence.channels,
                           .exchanges = evidence.exchanges,
                           .calls = evidence.calls,
                           .all = evidence.requests,
                           .count = evidence.request_count};
    if (requests->count > 0) {
        run_passes(requests, &evidence);
        enter_work(requests);
        partial_requests_mark(&evidence, &requests->work);
    }
    evidence.requests = NULL;
    return requests;
}

static void requests_free(Requests *requests)
{
    g_free(requests->all);
    request_work_clear(&requests->work);
    g_clear_pointer(&requests->passed.items, g_array_unref);
    g_free(requests->passed.first);
    call_owners_clear(&requests->served);
    g_free(requests->first_child);
    g_free(requests->next_sibling);
    g_free(requests->first_backend_call);
    g_free(requests->next_backend_call);
    g_free(requests);
}

DEFINE_ANALYSIS(Requests, requests, "finding requests")

uint32_t requests_count(const Requests *requests)
{
    return requests->count;
}

const Request *requests_get(const Requests *requests, RequestId id)
{
    return &requests->all[id];
}

RequestId requests_of(const Requests *requests, InvocationId id)
{
    return requests->count > 0 && tree_call_of(requests->tree, id) != NO_ID
               ? call_owners_get(&requests->served, id)
               : NO_ID;
}

bool requests_share(const Requests *requests, InvocationId id)
{
    return requests->count > 0 && bitset_has(requests->served.shared, id);
}

static void append_ranges(const RequestLists *ranges, const ThreadCall *all, RequestId id,
                          GArray *calls)
{
    REQUEST_FOR_EACH(CallRange, range, *ranges, id)
    {
        const guint first = calls->len;
        g_array_set_size(calls, first + range->end - range->begin);
        for (CallIndex at = range->begin; at < range->end; at++)
            g_array_index(calls, InvocationId, first + at - range->begin) = all[at].id;
    }
}

void requests_append_calls(const Requests *requests, RequestId id, GArray *calls)
{
    append_ranges(&requests->work.ranges, requests->calls->all, id, calls);
}

void requests_append_passed_calls(const Requests *requests, RequestId id, GArray *calls)
{
    append_ranges(&requests->passed, requests->calls->passed, id, calls);
}

void requests_append_backend_calls(const Requests *requests, RequestId id, GArray *exchanges)
{
    for (ExchangeId call = requests->first_backend_call[id]; call != NO_ID;
         call = requests->next_backend_call[call])
        g_array_append_val(exchanges, call);
}

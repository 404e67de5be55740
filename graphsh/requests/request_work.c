#include "graphsh/requests/request_work.h"

#include "common/order.h"
#include "common/parallel.h"
#include "graphsh/requests/contacts.h"
#include "graphsh/requests/shared_work.h"

/* So many of a request's segments are tried as the source of one that has no edge. */
enum { MAX_SOURCES_TRIED = 8 };

/* A segment that has a request's label. */
typedef struct {
    uint64_t time_ns; /* of its head */
    SegmentId segment;
    WorkBounds bounds;
    const SharedWork *shared; /* or NULL */
    bool is_kept;
} LabelledSegment;

typedef struct {
    const Evidence *evidence;
    const Segments *segments;
    const Labelling *labelling;
    GArray *ranges, *links; /* of its part of the requests */
    RequestDoubts *doubts;

    /* The rest is of the request in hand. */
    RequestId id;
    LabelledSegment *own;
    uint32_t own_count;
    uint32_t *slot_of;   /* by segment: its index in `own`, if the segment there is this one */
    uint32_t *unvisited; /* such indexes */
    uint32_t unvisited_count;
} WorkFinder;

typedef struct {
    RequestId request;
    SegmentId segment;
    uint32_t shared; /* its index in the labelling's list of that name, or NO_ID */
} Membership;

static void add_membership(GArray *memberships, SegmentLabel label, SegmentId segment)
{
    if (label.owner != NO_ID && !label.is_batch)
        g_array_append_vals(memberships, &(Membership){label.owner, segment, NO_ID}, 1);
}

/* `moved` is for scratch. */
static void add_memberships(const WorkFinder *finder, SegmentId id, GArray *moved,
                            GArray *memberships)
{
    const Segment *segment = &finder->segments->all[id];
    const SegmentLabel *of_exchange = finder->labelling->exchanges;
    SegmentLabel label = finder->labelling->segments[id];
    if (segment->around != NO_ID)
        label = (SegmentLabel){segment->around, CERTAINTY_SURE, false};
    else if (segment->exchange != NO_ID)
        label = segment->sharers > 1 ? (SegmentLabel){id, CERTAINTY_SURE, true}
                                     : of_exchange[segment->exchange];
    add_membership(memberships, label, id);
    const Segment *batch = label.is_batch ? &finder->segments->all[label.owner] : NULL;
    if (!batch || (batch != segment && batch->sharers > MAX_SHARERS))
        return;
    evidence_list_moved(finder->evidence, batch->anchor, moved);
    FOR_EACH(ExchangeId, exchange, moved)
        add_membership(memberships, of_exchange[*exchange], id);
}

/* Of Membership. A segment that moved two exchanges for a request is there twice in a row. */
static RequestLists list_segments(const WorkFinder *finder)
{
    const uint32_t requests = finder->evidence->request_count;
    g_autoptr(GArray) moved = ARRAY_OF(ExchangeId);
    g_autoptr(GArray) memberships = ARRAY_OF(Membership);
    for (SegmentId id = 0; id < finder->segments->count; id++)
        add_memberships(finder, id, moved, memberships);
    for (uint32_t i = 0; i < finder->labelling->shared->len; i++) {
        const SharedWork *work = &g_array_index(finder->labelling->shared, SharedWork, i);
        g_array_append_vals(memberships, &(Membership){work->request, work->segment, i}, 1);
    }
    RequestLists lists = {g_array_set_size(ARRAY_OF(Membership), memberships->len),
                          g_new0(uint32_t, requests + 2)};
    FOR_EACH(Membership, member, memberships)
        lists.first[member->request + 2]++;
    for (RequestId id = 0; id < requests; id++)
        lists.first[id + 2] += lists.first[id + 1];
    FOR_EACH(Membership, member, memberships)
        g_array_index(lists.items, Membership, lists.first[member->request + 1]++) = *member;
    return lists;
}

static const Segment *segment_at(const WorkFinder *finder, uint32_t slot)
{
    return &finder->segments->all[finder->own[slot].segment];
}

static TreeThreadId thread_of(const WorkFinder *finder, const Segment *segment)
{
    return tree_thread_of(finder->evidence->tree, finder->evidence->calls->all[segment->head].id);
}

static void doubt(WorkFinder *finder, RequestDoubt which)
{
    finder->doubts[finder->id] |= request_doubt_bit(which);
}

/* False if the segment does not have this request's label. */
static bool keep(WorkFinder *finder, SegmentId id)
{
    const uint32_t slot = finder->slot_of[id];
    if (slot >= finder->own_count || finder->own[slot].segment != id)
        return false;
    if (!finder->own[slot].is_kept)
        finder->unvisited[finder->unvisited_count++] = slot;
    finder->own[slot].is_kept = true;
    return true;
}

/* Keeps the segment that a hand-off came from, if that has this request's label. */
static bool keep_link(WorkFinder *finder, Link link)
{
    const SegmentId id =
        link.cause == NO_ID ? NO_ID : segments_holding(finder->segments, link.cause);
    if (id == NO_ID || !keep(finder, id))
        return false;
    WorkBounds *giver = &finder->own[finder->slot_of[id]].bounds;
    if (!finder->own[finder->slot_of[id]].shared)
        giver->last_given =
            giver->last_given == NO_ID ? link.cause : MAX(giver->last_given, link.cause);
    g_array_append_val(finder->links, link);
    return true;
}

/* Through a queue it is the wake-up, if the adder made that, and else from release to lock. */
static bool keep_origin(WorkFinder *finder, uint32_t slot)
{
    const Evidence *evidence = finder->evidence;
    const Segment *segment = segment_at(finder, slot);
    const SegmentEdge *origin = &segment->origin;
    const InvocationId entry = labelling_entry(finder->labelling, segment);
    const bool adder_woke = entry != NO_ID && origin->kind != EDGE_NONE &&
                            segments_holding(finder->segments, origin->cause) ==
                                segments_holding(finder->segments, entry);
    if (entry != NO_ID && !adder_woke &&
        keep_link(finder, (Link){evidence->calls->all[segment->take].id, entry, LINK_INFERRED}))
        return true;
    if (!keep_link(finder, (Link){origin->effect, origin->cause,
                                  origin->inferred ? LINK_INFERRED : LINK_RECORDED}))
        return false;
    if (!origin->inferred && !segment->continues)
        finder->own[slot].bounds.from_ns = tree_start_ns(evidence->tree, origin->cause);
    return true;
}

/* Whether a segment runs a watched function that is surely this request's. */
static bool has_sure_function(const WorkFinder *finder, uint32_t slot)
{
    const SegmentLabel label = finder->labelling->segments[finder->own[slot].segment];
    return segment_at(finder, slot)->watched != NO_ID && label.certainty == CERTAINTY_SURE &&
           !label.is_batch;
}

/* Whether a segment is known to be where the request was served, however it came there. */
static bool is_placed(const WorkFinder *finder, uint32_t slot)
{
    return has_sure_function(finder, slot) || segment_at(finder, slot)->is_own_answer ||
           segment_at(finder, slot)->is_locked_job || finder->own[slot].shared;
}

/* A job has left its reply to another thread by the time that it last gives up its lock. */
static Link link_from_job(const WorkFinder *finder, const Segment *writer)
{
    const Evidence *evidence = finder->evidence;
    const ThreadCalls *calls = evidence->calls;
    const LockedJob *job = locked_jobs_of_request(finder->segments->jobs, finder->id);
    const InvocationId write = calls->all[writer->head].id;
    if (job && evidence->request_of[writer->exchange] != NO_ID &&
        tree_thread_of(calls->tree, calls->all[job->begin].id) != thread_of(finder, writer))
        for (CallIndex at = job->end; at-- > job->begin;)
            if (calls->all[at].id < write && calls->actions[at] == ACTION_UNLOCK &&
                objects_of(evidence->objects, calls->all[at].id) == job->lock)
                return contacts_suppose(evidence, calls->all[at].id, writer);
    return (Link){NO_ID, NO_ID, LINK_INFERRED};
}

/* A segment that no edge leads to has its request from one of that request's earlier segments. */
static void keep_contact(WorkFinder *finder, uint32_t slot)
{
    const Segment *taker = segment_at(finder, slot);
    const Exchange *exchange = taker->exchange == NO_ID
                                   ? NULL
                                   : exchanges_get(finder->evidence->exchanges, taker->exchange);
    /* A connection shows by itself whose bytes are read. */
    const bool reads = exchange && finder->evidence->calls->actions[taker->head] == ACTION_READ;
    if (exchange && !reads && keep_link(finder, link_from_job(finder, taker)))
        return;
    for (uint32_t earlier = slot; earlier-- > 0 && slot - earlier <= MAX_SOURCES_TRIED;) {
        const Segment *giver = segment_at(finder, earlier);
        if (thread_of(finder, giver) == thread_of(finder, taker)) {
            if (giver->anchor != NO_ID || has_sure_function(finder, earlier) || !exchange)
                return;
            continue;
        }
        if ((exchange || taker->sole == NO_ID) && !reads &&
            keep_link(finder, contacts_find(finder->evidence, giver, taker)))
            return;
        const SharedWork *shared = finder->own[earlier].shared;
        if (exchange && !reads && shared && shared->given != NO_ID &&
            keep_link(finder,
                      contacts_from_last_release(finder->evidence, giver, taker, shared->given)))
            return;
        if (giver->anchor != NO_ID || has_sure_function(finder, earlier)) {
            const InvocationId cause = giver->anchor != NO_ID ? giver->anchor : giver->watched;
            keep_link(finder, contacts_suppose(finder->evidence, cause, taker));
            if (!reads && !is_placed(finder, earlier) && !is_placed(finder, slot))
                doubt(finder, REQUEST_DOUBT_HAND_OFF);
            return;
        }
    }
    const InvocationId read = finder->evidence->requests[finder->id].first_read;
    if (slot > MAX_SOURCES_TRIED && exchange && !reads &&
        tree_thread_of(finder->evidence->tree, read) != thread_of(finder, taker) &&
        keep_link(finder, contacts_suppose(finder->evidence, read, taker)) &&
        !is_placed(finder, slot))
        doubt(finder, REQUEST_DOUBT_HAND_OFF);
}

static void visit(WorkFinder *finder, uint32_t slot)
{
    const Request *request = &finder->evidence->requests[finder->id];
    LabelledSegment *own = &finder->own[slot];
    const Segment *segment = segment_at(finder, slot);
    const uint64_t arrival_ns = request->arrival == ARRIVAL_SEND ? request->start_ns : 0;
    if (segment->around != NO_ID) {
        keep_origin(finder, slot);
        return;
    }
    if (segment->follows_poll && own->time_ns < request->read_ns) {
        own->bounds.from_ns = arrival_ns;
        return;
    }
    const bool has_origin = keep_origin(finder, slot);
    const bool goes_on = segment->continues && keep(finder, own->segment - 1);
    if (segment_has(finder->segments, segment, request->first_read)) {
        const InvocationId first = finder->evidence->calls->all[segment->begin].id;
        const bool was_woken = segment->origin.kind != EDGE_NONE || segment->queue != NO_ID ||
                               (finder->evidence->calls->actions[segment->begin] == ACTION_WAIT &&
                                tree_role_of(finder->evidence->tree, first) != ROLE_POLL);
        own->bounds.from_ns = was_woken && !has_origin ? request->read_ns : arrival_ns;
    } else if (!has_origin && !goes_on && own->shared && own->shared->given != NO_ID) {
        if (slot == 0 || !finder->own[slot - 1].shared)
            keep_link(finder, contacts_during(finder->evidence, own->shared->given, segment));
    } else if (!has_origin && !goes_on) {
        keep_contact(finder, slot);
    }
}

static void doubt_if_unsure(WorkFinder *finder, SegmentId id)
{
    const Segment *segment = &finder->segments->all[id];
    if (segment->around != NO_ID)
        return;
    if (segment->watched != NO_ID && segment->sharers > 1)
        doubt(finder, REQUEST_DOUBT_WATCHED);
    if (segment->exchange == NO_ID && finder->labelling->segments[id].certainty < CERTAINTY_SURE)
        doubt(finder, segment->watched != NO_ID ? REQUEST_DOUBT_WATCHED : REQUEST_DOUBT_ORDER);
}

static int compare_labelled(const void *left, const void *right)
{
    const LabelledSegment *a = left, *b = right;
    return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->segment, b->segment);
}

/* What a call takes, it has when it returns; what it gives may be taken as soon as it begins. */
static uint64_t head_ns(const ThreadCalls *calls, const Segment *segment)
{
    const TreeCall call = thread_calls_get(calls, segment->head);
    return call.role == ROLE_SEND ? call.start_ns : call.end_ns;
}

static LabelledSegment load_segment(const WorkFinder *finder, const Membership *member)
{
    const Evidence *evidence = finder->evidence;
    LabelledSegment own = {.time_ns =
                               head_ns(evidence->calls, &finder->segments->all[member->segment]),
                           .segment = member->segment,
                           .bounds = {evidence->requests[finder->id].read_ns, NO_ID}};
    if (member->shared == NO_ID)
        return own;
    own.shared = &g_array_index(finder->labelling->shared, SharedWork, member->shared);
    if (own.shared->given != NO_ID)
        own.time_ns = MAX(own.time_ns, tree_start_ns(evidence->tree, own.shared->given));
    return own;
}

/* Where a job's lock has told which job was a request's, no other is supposed for it: neither one
 * that it would share with others, nor one that may have led up to its own. */
static bool is_ruled_out(const WorkFinder *finder, const Membership *member)
{
    const LockedJob *job = locked_jobs_of_request(finder->segments->jobs, finder->id);
    const Segment *segment = &finder->segments->all[member->segment];
    if (!job || segment->exchange != NO_ID || segment->watched != NO_ID)
        return false;
    const SegmentLabel label = finder->labelling->segments[member->segment];
    const ThreadCall *calls = finder->evidence->calls->all;
    return member->shared != NO_ID ||
           (label.certainty < CERTAINTY_SURE &&
            (label.is_batch || calls[segment->begin].id < calls[job->begin].id));
}

static void load_request(WorkFinder *finder, const RequestLists *lists)
{
    finder->own_count = 0;
    REQUEST_FOR_EACH(Membership, member, *lists, finder->id)
    if ((finder->own_count == 0 || finder->own[finder->own_count - 1].segment != member->segment) &&
        !is_ruled_out(finder, member))
        finder->own[finder->own_count++] = load_segment(finder, member);
    if (finder->own_count > 1)
        qsort(finder->own, finder->own_count, sizeof *finder->own, compare_labelled);
    for (uint32_t slot = 0; slot < finder->own_count; slot++)
        finder->slot_of[finder->own[slot].segment] = slot;
}

/* A thread that slept on its way from a batch had one of its requests in hand. That may be any
 * that is not known to have been served elsewhere. So a shared segment with a sleep is some one
 * request's, and may not be this one's if that has another. */
static void doubt_if_slept_unshown(WorkFinder *finder)
{
    bool is_served = locked_jobs_of_request(finder->segments->jobs, finder->id) != NULL;
    bool has_unshown = false, shares_sleep = false;
    uint32_t sleeps = 0;
    for (uint32_t slot = 0; slot < finder->own_count; slot++) {
        const LabelledSegment *own = &finder->own[slot];
        const Segment *segment = segment_at(finder, slot);
        const bool slept = own->is_kept && segment->has_sleep;
        const bool is_of_batch = own->shared && own->shared->given == NO_ID;
        sleeps += slept;
        shares_sleep |= slept && is_of_batch;
        is_served |= (slept && !is_of_batch) || (own->is_kept && has_sure_function(finder, slot));
        has_unshown |= !own->is_kept && segment->has_sleep &&
                       (is_of_batch || finder->labelling->segments[own->segment].is_batch) &&
                       own->time_ns < finder->evidence->requests[finder->id].end_ns;
    }
    if ((has_unshown && !is_served) || (shares_sleep && sleeps > 1))
        doubt(finder, REQUEST_DOUBT_JOB);
}

static void find_work(WorkFinder *finder)
{
    for (uint32_t slot = 0; slot < finder->own_count; slot++) {
        const Segment *segment = segment_at(finder, slot);
        const SegmentLabel label = finder->labelling->segments[finder->own[slot].segment];
        const SharedWork *shared = finder->own[slot].shared;
        const bool is_shown = segment->exchange != NO_ID || segment->watched != NO_ID ||
                              segment->sole == finder->id || (shared && shared->is_shown);
        /* A job that may be any of several requests' is shown with none, and all are in doubt. */
        if (!is_shown && segment->is_job && (label.is_batch || label.certainty == CERTAINTY_GUESS))
            doubt(finder, REQUEST_DOUBT_JOB);
        else if (is_shown || segment->is_job)
            keep(finder, finder->own[slot].segment);
    }
    while (finder->unvisited_count > 0)
        visit(finder, finder->unvisited[--finder->unvisited_count]);
    doubt_if_slept_unshown(finder);
    for (uint32_t slot = 0; slot < finder->own_count; slot++) {
        const LabelledSegment *own = &finder->own[slot];
        if (!own->is_kept)
            continue;
        CallRange range =
            trimming_find(finder->evidence, finder->segments, segment_at(finder, slot),
                          &finder->evidence->requests[finder->id], own->bounds);
        if (range.begin < range.end) {
            g_array_append_val(finder->ranges, range);
            doubt_if_unsure(finder, own->segment);
        }
    }
}

typedef struct {
    WorkFinder shared;     /* what all parts begin with */
    RequestLists labelled; /* Membership */
    RequestWork *work; /* until the parts are joined, its lists have only each request's count */
    GArray *ranges[PARALLEL_MOST_PARTS], *links[PARALLEL_MOST_PARTS];
} WorkSearch;

static void search_part(void *data, ParallelPart part)
{
    WorkSearch *search = data;
    WorkFinder finder = search->shared;
    Segments segments = *finder.segments;
    g_autofree SegmentId *recent = segments.recent =
        g_memdup2(segments.first, segments.calls->threads * sizeof(SegmentId));
    finder.segments = &segments;
    finder.ranges = search->ranges[part.index] = ARRAY_OF(CallRange);
    finder.links = search->links[part.index] = ARRAY_OF(Link);
    uint32_t most = 0;
    for (RequestId id = part.first; id < part.end; id++)
        most = MAX(most, search->labelled.first[id + 1] - search->labelled.first[id]);
    g_autofree LabelledSegment *own = finder.own = g_new0(LabelledSegment, most);
    g_autofree uint32_t *unvisited = finder.unvisited = g_new0(uint32_t, most);
    g_autofree uint32_t *slot_of = finder.slot_of = g_new0(uint32_t, segments.count);
    for (finder.id = part.first; finder.id < part.end; finder.id++) {
        const guint ranges = finder.ranges->len, links = finder.links->len;
        load_request(&finder, &search->labelled);
        find_work(&finder);
        search->work->ranges.first[finder.id + 1] = finder.ranges->len - ranges;
        search->work->links.first[finder.id + 1] = finder.links->len - links;
    }
}

/* Frees the parts. */
static void join_lists(RequestLists *lists, uint32_t requests, GArray *const *parts, uint32_t count)
{
    for (RequestId id = 0; id < requests; id++)
        lists->first[id + 1] += lists->first[id];
    lists->items = g_array_sized_new(false, false, g_array_get_element_size(parts[0]),
                                     lists->first[requests] + 1);
    for (uint32_t i = 0; i < count; i++) {
        g_array_append_vals(lists->items, parts[i]->data, parts[i]->len);
        g_array_unref(parts[i]);
    }
}

RequestWork request_work_find(const Evidence *evidence, const Segments *segments,
                              const Labelling *labelling)
{
    const uint32_t count = evidence->request_count;
    RequestWork work = {.ranges.first = g_new0(uint32_t, count + 1),
                        .links.first = g_new0(uint32_t, count + 1),
                        .doubts = g_memdup2(labelling->doubts, count * sizeof(RequestDoubts))};
    WorkSearch search = {.shared = {evidence, segments, labelling, .doubts = work.doubts},
                         .work = &work};
    search.labelled = list_segments(&search.shared);
    const uint32_t parts = parallel_divide(count, LEAST_REQUESTS_IN_PART, search_part, &search);
    join_lists(&work.ranges, count, search.ranges, parts);
    join_lists(&work.links, count, search.links, parts);
    g_array_unref(search.labelled.items);
    g_free(search.labelled.first);
    return work;
}

void request_work_clear(RequestWork *work)
{
    g_clear_pointer(&work->ranges.items, g_array_unref);
    g_clear_pointer(&work->links.items, g_array_unref);
    g_free(work->ranges.first);
    g_free(work->links.first);
    g_free(work->doubts);
}

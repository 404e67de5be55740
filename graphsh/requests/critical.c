#include "graphsh/requests/critical.h"

#include "graphsh/causes/waits.h"
#include "graphsh/requests/thread_calls.h"

/* No thread is put to sleep and woken again in less. */
enum { SHORTEST_SLEEP_NS = 2000 };
/* How many of its thread's calls before a read its poll is looked for. */
enum { POLL_REACH = 1024 };

/* Goes back in time from the reply. */
typedef struct {
    const CallTree *tree;
    const Channels *channels;
    const Exchanges *exchanges;
    const ThreadCalls *calls;
    GHashTable *previous; /* by call: the journey's call before it on its thread */
    GHashTable *links;    /* by call: the Link that led to it */
    GArray *segments;
    uint64_t start_ns, now_ns; /* what is after now has been accounted for */
    InvocationId at;
    const Link *pending; /* the earliest that this thread is known to have needed, or NULL */
    /* The read of a reply from an untraced server, until the walk has come to its call; or NO_ID.
     */
    InvocationId awaited;
    uint64_t announced_ns; /* when a poll told of that reply, or else when the read began */
} Walk;

static InvocationId previous_call(const Walk *walk, InvocationId id)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(walk->previous, GUINT_TO_POINTER(id))) - 1;
}

static void index_journey(Walk *walk, const Journey *journey)
{
    g_autoptr(GHashTable) last = g_hash_table_new(NULL, NULL);
    guint next_link = 0;
    for (guint i = 0; i < journey->calls->len; i++) {
        InvocationId id = g_array_index(journey->calls, InvocationId, i);
        void *thread = GUINT_TO_POINTER(tree_thread_of(walk->tree, id));
        g_hash_table_insert(walk->previous, GUINT_TO_POINTER(id),
                            g_hash_table_lookup(last, thread));
        g_hash_table_insert(last, thread, GUINT_TO_POINTER(id + 1));
        /* An effect that is no call is a frame of the next call. */
        for (; next_link < journey->links->len &&
               g_array_index(journey->links, Link, next_link).effect <= id;
             next_link++)
            g_hash_table_insert(walk->links, GUINT_TO_POINTER(id),
                                &g_array_index(journey->links, Link, next_link));
    }
}

static void account(Walk *walk, CriticalState kind, uint64_t from_ns, InvocationId cause)
{
    from_ns = MAX(from_ns, walk->start_ns);
    if (from_ns >= walk->now_ns)
        return;
    GArray *segments = walk->segments;
    CriticalStep *later =
        segments->len ? &g_array_index(segments, CriticalStep, segments->len - 1) : NULL;
    if (later && kind == CRITICAL_RUNNING && later->kind == kind &&
        tree_thread_of(walk->tree, later->call) == tree_thread_of(walk->tree, walk->at))
        later->start_ns = from_ns;
    else
        g_array_append_vals(
            segments,
            &(CriticalStep){kind, from_ns, walk->now_ns, walk->at, cause, .function = NO_ID}, 1);
    walk->now_ns = from_ns;
}

/* An inferred hand-off may also begin at a call on a connection, for want of any other. */
static bool is_message(const Walk *walk, const Link *link)
{
    EndId from = channels_end_of(walk->channels, link->cause);
    return from != NO_ID && end_is_connection(channels_end(walk->channels, from)) &&
           tree_role_of(walk->tree, link->cause) == ROLE_SEND &&
           tree_role_of(walk->tree, link->effect) == ROLE_RECEIVE &&
           channels_end_of(walk->channels, link->effect) != from;
}

/* Crosses to the thread that this one was waiting for, if that acted no earlier than `since_ns`. */
static bool cross(Walk *walk, uint64_t since_ns)
{
    const Link *link = walk->pending;
    if (!link)
        return false;
    uint64_t cause_ns = tree_call(walk->tree, link->cause).start_ns;
    if (cause_ns < since_ns || cause_ns > walk->now_ns)
        return false;
    account(walk, is_message(walk, link) ? CRITICAL_TRANSIT : CRITICAL_QUEUED, cause_ns,
            link->cause);
    walk->at = link->cause;
    walk->pending = NULL;
    walk->awaited = NO_ID;
    return true;
}

static bool was_sent_before(const Walk *walk, const TreeCall *read)
{
    uint32_t count;
    const Delivery *deliveries = channels_deliveries(walk->channels, walk->at, &count);
    if (count == 0 || deliveries[count - 1].inferred)
        return false;
    const TreeCall write = tree_call(walk->tree, deliveries[count - 1].write);
    return write.flags & CALL_RETURNED && write.end_ns <= read->start_ns;
}

/* The poll that announced this read, or NO_ID. Once the thread has used a connection, the poll may
 * have been for that one, unless `may_wait_turn`. */
static InvocationId announcing_poll(const Walk *walk, bool may_wait_turn)
{
    const CallTree *tree = walk->tree;
    const CallIndex read = thread_calls_find(walk->calls, walk->at),
                    first = walk->calls->first[tree_thread_of(tree, walk->at)];
    for (CallIndex at = read; at-- > first && read - at <= POLL_REACH;) {
        const InvocationId id = walk->calls->all[at].id;
        const Role role = tree_role_of(tree, id);
        if (role_is_wait(role))
            return role == ROLE_POLL && tree_call(tree, id).result > 0 ? id : NO_ID;
        const EndId end = channels_end_of(walk->channels, id);
        if (end != NO_ID &&
            (end == channels_end_of(walk->channels, walk->at) ||
             (!may_wait_turn &&
              (role == ROLE_SEND || end_is_connection(channels_end(walk->channels, end))))))
            break;
    }
    return NO_ID;
}

/* While another server has the request, its thread's other work does not hold it up. */
static void note_reply(Walk *walk, const TreeCall *read)
{
    uint32_t count;
    const ExchangeShare *shares = exchanges_shares(walk->exchanges, walk->at, &count);
    if (count == 0 || !shares[0].is_reply)
        return;
    const InvocationId poll = announcing_poll(walk, true);
    walk->awaited = walk->at;
    walk->announced_ns = poll == NO_ID ? read->start_ns : tree_call(walk->tree, poll).end_ns;
}

/* The time since `from_ns`, in which its thread did other work. */
static void account_other_work(Walk *walk, uint64_t from_ns)
{
    if (walk->awaited == NO_ID) {
        account(walk, CRITICAL_QUEUED, from_ns, NO_ID);
        return;
    }
    account(walk, CRITICAL_QUEUED, MAX(from_ns, walk->announced_ns), NO_ID);
    const InvocationId at = walk->at;
    walk->at = walk->awaited;
    account(walk, CRITICAL_WAITING, from_ns, NO_ID);
    walk->at = at;
}

/* A read has no need to wait if it follows a poll, or if its bytes had been sent. */
static CriticalState kind_of_call(const Walk *walk, const TreeCall *call, InvocationId previous)
{
    if (call->end_ns - call->start_ns < SHORTEST_SLEEP_NS && !(call->flags & CALL_WAITED))
        return CRITICAL_RUNNING;
    if (role_is_wait(call->role) || call->role == ROLE_SYNC)
        return CRITICAL_WAITING;
    if (call->flags & CALL_WAITED)
        return CRITICAL_LOCK;
    bool may_block = call->role == ROLE_RECEIVE && call->result >= 0 && !walk->pending &&
                     (previous == NO_ID || tree_role_of(walk->tree, previous) != ROLE_POLL) &&
                     !was_sent_before(walk, call) &&
                     announcing_poll(walk, walk->awaited == walk->at) == NO_ID;
    return may_block ? CRITICAL_WAITING : CRITICAL_RUNNING;
}

/* False if there is no earlier call to go to. */
static bool step_back(Walk *walk)
{
    TreeCall call = thread_calls_get(walk->calls, thread_calls_find(walk->calls, walk->at));
    const Link *link = g_hash_table_lookup(walk->links, GUINT_TO_POINTER(walk->at));
    walk->pending = link ? link : walk->pending;
    /* A thread often loses its processor in a send, to the very thread that the send wakes. */
    bool may_sleep = role_is_wait(call.role) || call.role == ROLE_RECEIVE || call.role == ROLE_SEND;
    if (may_sleep && cross(walk, call.start_ns))
        return true;
    if (call.role == ROLE_RECEIVE)
        note_reply(walk, &call);
    else if (call.role == ROLE_SEND && walk->awaited != NO_ID &&
             channels_end_of(walk->channels, walk->at) ==
                 channels_end_of(walk->channels, walk->awaited))
        walk->awaited = NO_ID;
    InvocationId previous = previous_call(walk, walk->at);
    account(walk, kind_of_call(walk, &call, previous), call.start_ns, NO_ID);
    if (previous == NO_ID)
        return cross(walk, 0);

    const CallIndex index = thread_calls_find(walk->calls, previous);
    TreeCall before = thread_calls_get(walk->calls, index);
    InvocationId after = walk->calls->all[index + 1].id;
    if (after != walk->at) {
        if (cross(walk, before.start_ns))
            return true;
        account_other_work(walk, tree_call(walk->tree, after).start_ns);
    }
    account(walk, CRITICAL_RUNNING, before.end_ns, NO_ID);
    walk->at = previous;
    return true;
}

InvocationId critical_holder(Context *context, const CriticalStep *segment)
{
    return segment->kind == CRITICAL_LOCK
               ? causes_find(context_causes(context), segment->call).cause
               : NO_ID;
}

static CriticalStep with_stalls(Context *context, CriticalStep segment)
{
    InvocationId holder = critical_holder(context, &segment);
    TreeThreadId thread = tree_thread_of(context->tree, holder == NO_ID ? segment.call : holder);
    segment.stalled_ns =
        stalls_within_ns(context_stalls(context), thread, segment.start_ns, segment.end_ns);
    return segment;
}

static TreeFunctionId nearest_named_caller(const CallTree *tree, InvocationId id)
{
    while ((id = tree_parent_of(tree, id)) != NO_ID)
        if (function_has_name(tree_function(tree, tree_function_of(tree, id))))
            return tree_function_of(tree, id);
    return NO_ID;
}

GArray *critical_path(Context *context, RequestId id)
{
    const Requests *requests = context_requests(context);
    const Request *request = requests_get(requests, id);
    g_auto(Journey) journey = requests_journey(requests, id);
    g_autoptr(GHashTable) previous = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) links = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) backwards = g_array_new(false, false, sizeof(CriticalStep));
    Walk walk = {.tree = context->tree,
                 .exchanges = context_exchanges(context),
                 .calls = context_thread_calls(context),
                 .awaited = NO_ID,
                 .channels = context_channels(context),
                 .previous = previous,
                 .links = links,
                 .segments = backwards,
                 .start_ns = request->read_ns,
                 .now_ns = request->end_ns,
                 .at = request->last_write};
    index_journey(&walk, &journey);
    if (request->root != NO_ID)
        account(&walk, CRITICAL_RUNNING,
                thread_calls_get(walk.calls, thread_calls_find(walk.calls, walk.at)).end_ns, NO_ID);
    /* Links between calls of one and the same moment could lead round in a circle. */
    for (gsize steps = 2 * (gsize)journey.calls->len; steps > 0; steps--)
        if (walk.now_ns <= walk.start_ns || !step_back(&walk))
            break;
    account(&walk, CRITICAL_WAITING, walk.start_ns, NO_ID);
    walk.start_ns = request->start_ns;
    walk.at = request->first_read;
    account(&walk, CRITICAL_QUEUED, walk.start_ns, NO_ID);

    GArray *segments = g_array_sized_new(false, false, sizeof(CriticalStep), backwards->len);
    for (guint i = backwards->len; i-- > 0;) {
        CriticalStep segment = with_stalls(context, g_array_index(backwards, CriticalStep, i));
        segment.function = nearest_named_caller(context->tree, segment.call);
        g_array_append_val(segments, segment);
    }
    return segments;
}

uint64_t critical_stalled_ns(Context *context, RequestId id)
{
    const Request *request = requests_get(context_requests(context), id);
    if (stalls_within_ns(context_stalls(context), NO_ID, request->start_ns, request->end_ns) == 0)
        return 0;
    g_autoptr(GArray) segments = critical_path(context, id);
    uint64_t stalled_ns = 0;
    for (guint i = 0; i < segments->len; i++)
        stalled_ns += g_array_index(segments, CriticalStep, i).stalled_ns;
    return stalled_ns;
}

const char *critical_program(Context *context, const CriticalStep *step)
{
    const char *path =
        tree_thread(context->tree, tree_thread_of(context->tree, step->call))->program;
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *critical_backend(Context *context, const CriticalStep *step)
{
    const Channels *channels = context_channels(context);
    const EndId id = channels_end_of(channels, step->call);
    if (step->kind != CRITICAL_WAITING || step->is_outside_calls || id == NO_ID)
        return NULL;
    const End *end = channels_end(channels, id);
    const bool is_backend = end_is_connection(end) && end->opening != OPENED_BY_ACCEPT;
    return is_backend && end->peer == NO_ID && *end->remote ? end->remote : NULL;
}

const char *critical_state_name(CriticalState kind)
{
    static const char *const names[] = {"running", "lock",  "queued", "transit",
                                        "waiting", "sleep", "disk",   "preempted"};
    return names[kind];
}

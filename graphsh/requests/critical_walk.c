#include "graphsh/requests/critical_walk.h"

#include "graphsh/causes/waits.h"
#include "graphsh/completeness/cpu_spans.h"
#include "graphsh/requests/call_states.h"
#include "graphsh/requests/thread_calls.h"
#include "graphsh/requests/upkeep.h"

/* A poll that takes this long has slept, so its thread had nothing to do. */
enum { SHORTEST_IDLE_NS = 50000 };
/* How many wake-ups are crossed in a row, to threads that do not work for the request. */
enum { MAX_WAKERS = 16 };

typedef struct {
    Context *context;
    const CallTree *tree;
    const Channels *channels;
    const ThreadCalls *calls;
    const Journey *own;
    GHashTable *previous;      /* by call: the journey's call before it on its thread */
    GHashTable *links;         /* by call: the Link that led to it */
    GArray *steps;             /* the latest first */
    uint64_t start_ns, now_ns; /* what is after now has been accounted for */
    InvocationId at;
    const Link *pending; /* the earliest that this thread is known to have needed, or NULL */
    /* The read of a reply from an untraced server, until the walk has come to its call; or NO_ID.
     */
    InvocationId awaited;
    uint64_t announced_ns; /* when a poll told of that reply, or else when the read began */
    InvocationId waiter;   /* as in CriticalStep */
    uint32_t wakers;
    /* What a waker began before this time, at which the request was read, was not for it; or 0. */
    uint64_t read_ns;
    /* The poll in which the thread later slept with the request put aside, or NO_ID. Until then the
     * request was not ready, whatever else the thread did. */
    InvocationId idle;
    bool has_unsure_work; /* as the request has */
} Walk;

/* What a thread did for others, in some time before the walk's call. */
typedef struct {
    /* The start of the first such call, and of the call after the last. All are 0 without any. */
    uint64_t start_ns, end_ns;
    uint64_t sure_end_ns; /* earlier, if the last was a send, which may have finished the work */
    InvocationId idle;    /* the poll in which it last slept before that, or NO_ID */
} OtherWork;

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

static bool is_own(const Walk *walk, InvocationId id)
{
    return g_hash_table_contains(walk->previous, GUINT_TO_POINTER(id));
}

/* Whether a step goes on in the one after it. */
static bool continues(const CallTree *tree, const CriticalStep *step, const CriticalStep *later)
{
    if (step->kind != later->kind || later->is_upkeep)
        return false;
    return step->kind == CRITICAL_RUNNING
               ? tree_thread_of(tree, step->call) == tree_thread_of(tree, later->call)
               : step->call == later->call && step->cause == later->cause;
}

static void account(Walk *walk, CriticalState kind, uint64_t from_ns, InvocationId cause)
{
    from_ns = MAX(from_ns, walk->start_ns);
    if (from_ns >= walk->now_ns)
        return;
    const bool is_dormant =
        walk->idle != NO_ID && cause == NO_ID &&
        (kind == CRITICAL_QUEUED ||
         (kind == CRITICAL_WAITING && tree_role_of(walk->tree, walk->at) == ROLE_POLL));
    const InvocationId call = is_dormant ? walk->idle : walk->at;
    kind = is_dormant ? CRITICAL_WAITING : kind;
    const bool awaits_reply =
        kind == CRITICAL_WAITING && cause == NO_ID &&
        (call == walk->awaited || tree_role_of(walk->tree, call) == ROLE_POLL);
    const CriticalStep step = {.kind = kind,
                               .start_ns = from_ns,
                               .end_ns = walk->now_ns,
                               .call = call,
                               .cause = cause,
                               .waiter = is_own(walk, call) ? NO_ID : walk->waiter,
                               .reply = awaits_reply ? walk->awaited : NO_ID,
                               .function = NO_ID,
                               .was_woken = kind == CRITICAL_PREEMPTED};
    GArray *steps = walk->steps;
    CriticalStep *later = steps->len ? &g_array_index(steps, CriticalStep, steps->len - 1) : NULL;
    if (later && continues(walk->tree, &step, later))
        later->start_ns = from_ns;
    else
        g_array_append_val(steps, step);
    walk->now_ns = from_ns;
}

/* While another server has the request, its thread's other work does not hold it up. */
static void track_reply(Walk *walk, const TreeCall *call)
{
    if (call->role == ROLE_SEND && walk->awaited != NO_ID &&
        channels_end_of(walk->channels, walk->at) == channels_end_of(walk->channels, walk->awaited))
        walk->awaited = NO_ID;
    if (call->role != ROLE_RECEIVE)
        return;
    uint32_t count;
    const ExchangeShare *shares =
        exchanges_shares(context_exchanges(walk->context), walk->at, &count);
    if (count == 0 || !shares[0].is_reply)
        return;
    const InvocationId poll = call_announcing_poll(walk->context, walk->at, true);
    walk->awaited = walk->at;
    walk->announced_ns = poll == NO_ID ? call->start_ns : tree_end_ns(walk->tree, poll);
}

static void account_thread(Walk *walk, InvocationId until, uint64_t from_ns);

/* Whether a waker was already at it when the request was read, as each thread of a full pool is. */
static bool is_earlier_work(const Walk *walk, uint64_t began_ns)
{
    return began_ns < walk->read_ns && !is_own(walk, walk->at);
}

/* The time of a waker on its way to the walk's call. */
static void account_way(Walk *walk, uint64_t from_ns)
{
    const bool is_queued =
        is_earlier_work(walk, from_ns) &&
        cpu_spans_deny_blocking_within(context_cpu_spans(walk->context),
                                       tree_thread_of(walk->tree, walk->at), from_ns, walk->now_ns);
    account(walk, is_queued ? CRITICAL_QUEUED : CRITICAL_RUNNING, from_ns, NO_ID);
}

/* The time since `from_ns`, in which another server had the request. */
static void account_awaited(Walk *walk, uint64_t from_ns)
{
    const InvocationId at = walk->at;
    walk->at = walk->awaited;
    account(walk, CRITICAL_WAITING, from_ns, NO_ID);
    walk->at = at;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than MAX_WAKERS
static void account_waker(Walk *walk, const TreeCall *wait, InvocationId wake)
{
    account(walk, CRITICAL_PREEMPTED, call_woken_ns(walk->context, walk->at, wake), NO_ID);
    account(walk, CRITICAL_WAITING, MAX(wait->start_ns, tree_start_ns(walk->tree, wake)), NO_ID);
    const Requests *requests = context_requests(walk->context);
    const RequestId served = requests_of(requests, walk->at);
    const uint64_t read_ns = walk->read_ns;
    if (read_ns == 0 && served != NO_ID)
        walk->read_ns = requests_get(requests, served)->read_ns;
    /* A thread may leave it to a poller to watch for its reply. Until that comes, what else the
     * poller does holds up nothing. */
    const InvocationId poll =
        walk->awaited == NO_ID ? NO_ID : call_announcing_poll(walk->context, wake, false);
    account_thread(walk, wake,
                   poll == NO_ID ? wait->start_ns
                                 : MAX(wait->start_ns, tree_end_ns(walk->tree, poll)));
    if (poll != NO_ID)
        account_awaited(walk, wait->start_ns);
    walk->read_ns = read_ns;
}

/* The time in the walk's call. Up to the wake-up that ended a wait, it is the waker's. */
// NOLINTNEXTLINE(misc-no-recursion): likewise
static void account_call(Walk *walk, const TreeCall *call, bool was_sent)
{
    track_reply(walk, call);
    const CriticalState kind =
        call_state(walk->context, walk->at, walk->awaited == walk->at, was_sent);
    const InvocationId wake = kind == CRITICAL_WAITING && walk->wakers < MAX_WAKERS
                                  ? call_waker(walk->context, walk->at)
                                  : NO_ID;
    if (wake != NO_ID)
        account_waker(walk, call, wake);
    const bool is_queued =
        is_earlier_work(walk, call->start_ns) && call_is_work(walk->context, walk->at, kind);
    account(walk, is_queued ? CRITICAL_QUEUED : kind, call->start_ns, NO_ID);
}

/* All that a thread did from a time until one of its calls, whatever it was for. */
// NOLINTNEXTLINE(misc-no-recursion): likewise
static void account_thread(Walk *walk, InvocationId until, uint64_t from_ns)
{
    Walk aside = *walk;
    aside.start_ns = MAX(from_ns, walk->start_ns);
    aside.at = until;
    aside.awaited = aside.idle = NO_ID;
    aside.waiter = walk->waiter == NO_ID ? walk->at : walk->waiter;
    aside.wakers++;
    const CallIndex first = walk->calls->first[tree_thread_of(walk->tree, until)];
    for (CallIndex at = thread_calls_find(walk->calls, until);
         aside.now_ns > aside.start_ns && at-- > first;) {
        const TreeCall call = thread_calls_get(walk->calls, at);
        /* Nothing shows how long it stayed in a call that an attach found. */
        if (call.flags & CALL_FOUND && !(call.flags & CALL_RETURNED))
            break;
        account_way(&aside, call.end_ns);
        aside.at = walk->calls->all[at].id;
        account_call(&aside, &call, false);
    }
    walk->now_ns = aside.now_ns;
}

static bool has_slept(const Walk *walk, InvocationId id, const TreeCall *call, uint64_t shortest_ns)
{
    return call->role == ROLE_POLL && call->end_ns - call->start_ns >= shortest_ns &&
           !cpu_spans_deny_blocking(context_cpu_spans(walk->context), id);
}

/* A poll with no epoll descriptor may be another request's wait for its own backend. */
static bool is_idle(const Walk *walk, InvocationId id, const TreeCall *call, uint64_t shortest_ns)
{
    return has_slept(walk, id, call, shortest_ns) &&
           (call->object != 0 || requests_of(context_requests(walk->context), id) == NO_ID);
}

static bool is_other_work(const Walk *walk, CallIndex at)
{
    const InvocationId id = walk->calls->all[at].id;
    const CallAction action = walk->calls->actions[at];
    if (is_own(walk, id))
        return false;
    const Requests *requests = context_requests(walk->context);
    const RequestId other = requests_of(requests, id);
    /* A request has the wait in which an idle worker was handed it. */
    if (other != NO_ID && action == ACTION_WAIT)
        return id > requests_get(requests, other)->first_read;
    return other != NO_ID || action == ACTION_READ || action == ACTION_WRITE;
}

static OtherWork find_other_work(const Walk *walk, uint64_t from_ns, uint64_t shortest_idle_ns)
{
    OtherWork work = {.idle = NO_ID};
    const CallIndex first = walk->calls->first[tree_thread_of(walk->tree, walk->at)];
    uint64_t next_ns = tree_start_ns(walk->tree, walk->at);
    from_ns = MAX(from_ns, walk->start_ns);
    for (CallIndex at = thread_calls_find(walk->calls, walk->at);
         next_ns > from_ns && at-- > first;) {
        const TreeCall call = thread_calls_get(walk->calls, at);
        if (is_idle(walk, walk->calls->all[at].id, &call, shortest_idle_ns)) {
            work.idle = walk->calls->all[at].id;
            break;
        }
        if (is_other_work(walk, at)) {
            work.start_ns = call.start_ns;
            work.end_ns = work.end_ns ?: next_ns;
            work.sure_end_ns = work.sure_end_ns ?: call.role == ROLE_SEND ? call.end_ns : next_ns;
        }
        next_ns = call.start_ns;
    }
    return work;
}

/* The time since `from_ns`, in which the request was there for the walk's call to take, and its
 * thread served no other. */
static void account_untaken(Walk *walk, CriticalState otherwise, uint64_t from_ns,
                            InvocationId cause)
{
    if (cause == NO_ID) {
        g_autoptr(GArray) busy = upkeep_find(walk->context, walk->own, walk->at,
                                             MAX(from_ns, walk->start_ns), walk->now_ns);
        FOR_EACH(Upkeep, upkeep, busy) {
            account(walk, otherwise, upkeep->end_ns, cause);
            const guint count = walk->steps->len;
            account(walk, CRITICAL_QUEUED, upkeep->start_ns, cause);
            if (walk->steps->len > count)
                g_array_index(walk->steps, CriticalStep, count).is_upkeep = true;
        }
    }
    account(walk, otherwise, from_ns, cause);
}

/* The same, but for the other requests. `cause` is NO_ID if the walk's call is the first read. */
static void account_delay(Walk *walk, CriticalState otherwise, uint64_t from_ns, InvocationId cause)
{
    const OtherWork work = find_other_work(walk, from_ns, SHORTEST_WAIT_NS);
    /* What is too brief for a sleep is the thread's way to that work, or back from it. */
    if (work.end_ns == 0 || work.end_ns + SHORTEST_IDLE_NS < walk->now_ns)
        account_untaken(walk, otherwise, MAX(from_ns, work.end_ns), cause);
    account(walk, CRITICAL_QUEUED,
            work.start_ns > from_ns + SHORTEST_IDLE_NS ? work.start_ns : from_ns, cause);
    account_untaken(walk, otherwise, from_ns, cause);
}

/* Whether the request may have been elsewhere, or the other work of the walk's thread its own. */
static bool may_be_misplaced(const Walk *walk)
{
    const Requests *requests = context_requests(walk->context);
    const RequestId served =
        requests_share(requests, walk->at) ? NO_ID : requests_of(requests, walk->at);
    return walk->has_unsure_work ||
           (served != NO_ID && request_has_unsure_work(requests_get(requests, served)));
}

static void account_unexplained(Walk *walk, uint64_t from_ns, InvocationId cause)
{
    const uint64_t until_ns = walk->now_ns;
    walk->idle = NO_ID;
    account(walk, CRITICAL_WAITING, from_ns, cause);
    if (walk->now_ns < until_ns)
        g_array_index(walk->steps, CriticalStep, walk->steps->len - 1).is_unexplained = true;
}

/* The time since `from_ns`, in which the thread had put the request aside. That was not ready until
 * its reply was announced, or while the thread slept for want of work. */
static void account_put_aside(Walk *walk, uint64_t from_ns)
{
    if (walk->awaited == NO_ID && may_be_misplaced(walk)) {
        account_unexplained(walk, from_ns, NO_ID);
        return;
    }
    uint64_t ready_ns = walk->awaited == NO_ID ? from_ns : MAX(from_ns, walk->announced_ns);
    const OtherWork work = find_other_work(walk, ready_ns, SHORTEST_IDLE_NS);
    if (work.idle != NO_ID)
        ready_ns = MAX(ready_ns, tree_end_ns(walk->tree, work.idle));
    account_thread(walk, walk->at, MAX(ready_ns, work.sure_end_ns));
    account(walk, CRITICAL_QUEUED, ready_ns, NO_ID);
    if (walk->idle == NO_ID && walk->awaited == NO_ID)
        walk->idle = work.idle;
    Walk aside = *walk;
    aside.at = walk->awaited != NO_ID ? walk->awaited : work.idle != NO_ID ? work.idle : walk->at;
    aside.waiter = walk->at;
    account(&aside, CRITICAL_WAITING, from_ns, NO_ID);
    walk->now_ns = aside.now_ns;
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
    uint64_t cause_ns = tree_start_ns(walk->tree, link->cause);
    if (cause_ns < since_ns || cause_ns > walk->now_ns)
        return false;
    /* One thread may send a call whose reply another reads. Meanwhile the other server has it. */
    if (walk->awaited != NO_ID && tree_role_of(walk->tree, link->cause) == ROLE_SEND &&
        channels_end_of(walk->channels, link->cause) ==
            channels_end_of(walk->channels, walk->awaited)) {
        account_awaited(walk, cause_ns);
    } else if (is_message(walk, link)) {
        account_delay(walk, CRITICAL_TRANSIT, cause_ns, link->cause);
    } else if (link->kind == LINK_INFERRED && may_be_misplaced(walk)) {
        account_unexplained(walk, cause_ns, link->cause);
    } else {
        account_delay(walk, CRITICAL_WAITING, cause_ns, link->cause);
    }
    walk->at = link->cause;
    walk->pending = NULL;
    walk->awaited = walk->idle = NO_ID;
    return true;
}

/* An event loop's polls and locks count as a request's while it is the only one open. */
static void track_idling(Walk *walk, CallAction action, const TreeCall *call)
{
    if (call->role != ROLE_POLL && action != ACTION_LOCK && action != ACTION_UNLOCK &&
        action != ACTION_SIGNAL)
        walk->idle = NO_ID;
    else if (walk->idle == NO_ID && walk->awaited == NO_ID &&
             has_slept(walk, walk->at, call, SHORTEST_WAIT_NS))
        walk->idle = walk->at;
}

/* False if there is no earlier call to go to. */
static bool step_back(Walk *walk)
{
    const CallIndex at = thread_calls_find(walk->calls, walk->at);
    const TreeCall call = thread_calls_get(walk->calls, at);
    const Link *link = g_hash_table_lookup(walk->links, GUINT_TO_POINTER(walk->at));
    walk->pending = link ? link : walk->pending;
    /* A thread often loses its processor in a send, to the very thread that the send wakes. */
    bool may_sleep = role_is_wait(call.role) || call.role == ROLE_RECEIVE || call.role == ROLE_SEND;
    if (may_sleep && cross(walk, call.start_ns))
        return true;
    track_idling(walk, walk->calls->actions[at], &call);
    InvocationId previous = previous_call(walk, walk->at);
    /* A read has no need to wait if it follows a poll, or if its bytes had been sent. */
    account_call(walk, &call,
                 walk->pending ||
                     (previous != NO_ID && tree_role_of(walk->tree, previous) == ROLE_POLL));
    if (previous == NO_ID)
        return cross(walk, 0);

    const CallIndex index = thread_calls_find(walk->calls, previous);
    TreeCall before = thread_calls_get(walk->calls, index);
    InvocationId after = walk->calls->all[index + 1].id;
    if (after != walk->at) {
        if (cross(walk, before.start_ns))
            return true;
        account_put_aside(walk, tree_start_ns(walk->tree, after));
    }
    account(walk, CRITICAL_RUNNING, before.end_ns, NO_ID);
    walk->at = previous;
    return true;
}

/* The time from a request's arrival to its first read. */
static void account_unread(Walk *walk, const Request *request)
{
    const InvocationId sleeper = call_woken_late_by_arrival(walk->context, request);
    walk->start_ns = request->start_ns;
    walk->at = request->first_read;
    walk->awaited = walk->idle = NO_ID;
    account_delay(walk, CRITICAL_WAITING,
                  sleeper == NO_ID ? walk->start_ns : tree_end_ns(walk->tree, sleeper), NO_ID);
    walk->at = sleeper == NO_ID ? walk->at : sleeper;
    account(walk, CRITICAL_PREEMPTED, walk->start_ns, NO_ID);
}

GArray *critical_walk(Context *context, const Request *request, const Journey *journey)
{
    g_autoptr(GHashTable) previous = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) links = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) backwards = g_array_new(false, false, sizeof(CriticalStep));
    Walk walk = {.context = context,
                 .tree = context->tree,
                 .calls = context_thread_calls(context),
                 .awaited = NO_ID,
                 .channels = context_channels(context),
                 .own = journey,
                 .previous = previous,
                 .links = links,
                 .waiter = NO_ID,
                 .idle = NO_ID,
                 .has_unsure_work = request_has_unsure_work(request),
                 .steps = backwards,
                 .start_ns = request->read_ns,
                 .now_ns = request->end_ns,
                 .at = request->last_write};
    index_journey(&walk, journey);
    if (request->root != NO_ID)
        account(&walk, CRITICAL_RUNNING,
                thread_calls_get(walk.calls, thread_calls_find(walk.calls, walk.at)).end_ns, NO_ID);
    /* Links between calls of one and the same moment could lead round in a circle. */
    for (gsize steps = 2 * (gsize)journey->calls->len; steps > 0; steps--)
        if (walk.now_ns <= walk.start_ns || !step_back(&walk))
            break;
    account(&walk, CRITICAL_WAITING, walk.start_ns, NO_ID);
    account_unread(&walk, request);

    GArray *path = g_array_sized_new(false, false, sizeof(CriticalStep), backwards->len);
    for (guint i = backwards->len; i-- > 0;)
        g_array_append_val(path, g_array_index(backwards, CriticalStep, i));
    return path;
}

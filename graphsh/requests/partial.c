#include "graphsh/requests/partial.h"

#include "common/id_table.h"
#include "graphsh/model/bitset.h"

static StackNumber stack_of(const ThreadCalls *calls, InvocationId id)
{
    return calls->all[thread_calls_find(calls, id)].stack;
}

/* A hand-off that fewer requests make is their own affair. */
enum { REQUESTS_PER_HAND_OFF = 20 };

/* Requests that were read and answered from the same stacks. */
typedef struct {
    uint32_t count, seen; /* all of them, and those that went to another thread */
    uint32_t side_jobs;   /* those of `seen` that only left it a job */
    bool is_notified;     /* that thread was woken through a pipe or eventfd */
} RequestRoute;

/* The link by which the thread that read a request, and will answer it, passes it on; or NULL. */
static const Link *find_way_out(const CallTree *tree, const RequestWork *work,
                                const Request *request, RequestId id)
{
    const TreeThreadId thread = tree_thread_of(tree, request->first_read);
    if (request->one_way || request->root != NO_ID ||
        tree_thread_of(tree, request->last_write) != thread)
        return NULL;
    REQUEST_FOR_EACH(Link, link, work->links, id)
    if (link->cause > request->first_read && tree_thread_of(tree, link->cause) == thread &&
        tree_thread_of(tree, link->effect) != thread)
        return link;
    return NULL;
}

/* Whether a request queued a job under a mutex and never heard of it again, as when a runtime has
 * its helpers compile a function or collect garbage. Such a queue shows every job. */
static bool is_side_job(const CallTree *tree, const RequestWork *work, RequestId id,
                        const Link *way_out)
{
    const Role role = tree_role_of(tree, way_out->effect);
    if (role != ROLE_COND_WAIT && role != ROLE_LOCK)
        return false;
    const TreeThreadId thread = tree_thread_of(tree, way_out->cause);
    REQUEST_FOR_EACH(Link, link, work->links, id)
    if (link->cause > way_out->effect && tree_thread_of(tree, link->cause) != thread &&
        tree_thread_of(tree, link->effect) == thread)
        return false;
    return true;
}

/* The processes whose threads wake each other by futex, and take no lock that is recorded, as when
 * they are watched from outside. Goroutines' hand-offs are recorded without locks. */
static Bitset *find_hidden_locks(const Evidence *evidence)
{
    const ThreadCalls *calls = evidence->calls;
    g_autoptr(Bitset) shown = bitset_new(evidence->processes);
    Bitset *hidden = bitset_new(evidence->processes);
    for (TreeThreadId thread = 0; thread < calls->threads; thread++) {
        const ProcessNumber process = evidence->process_of[thread];
        const bool is_goroutine = thread_is_goroutine(tree_thread(calls->tree, thread));
        for (CallIndex at = calls->first[thread];
             at < calls->first[thread + 1] && !bitset_has(shown, process); at++) {
            if (is_goroutine || calls->actions[at] == ACTION_LOCK) {
                bitset_add(shown, process);
                bitset_remove(hidden, process);
            } else if (calls->actions[at] == ACTION_SIGNAL &&
                       tree_role_of(calls->tree, calls->all[at].id) == ROLE_FUTEX_WAKE) {
                bitset_add(hidden, process);
            }
        }
    }
    return hidden;
}

/* The calls by which threads that read or answer requests wake, or hear from, those that do
 * neither. One that is woken through a pipe may only be a poller, which hands out connections. */
static Bitset *find_worker_contacts(const Evidence *evidence, const Bitset *hidden_locks)
{
    const ThreadCalls *calls = evidence->calls;
    g_autoptr(Bitset) serving = bitset_new(calls->threads);
    for (RequestId id = 0; id < evidence->request_count; id++) {
        bitset_add(serving, tree_thread_of(calls->tree, evidence->requests[id].first_read));
        bitset_add(serving, tree_thread_of(calls->tree, evidence->requests[id].last_write));
    }
    Bitset *contacts = bitset_new(tree_summary(calls->tree)->invocations);
    for (TreeThreadId thread = 0; thread < calls->threads; thread++) {
        if (!bitset_has(hidden_locks, evidence->process_of[thread]))
            continue;
        const bool serves = bitset_has(serving, thread);
        THREAD_FOR_EACH_CALL(at, calls, thread)
        {
            const InvocationId effect = calls->all[at].id;
            const bool hears =
                calls->actions[at] == ACTION_WAIT || calls->actions[at] == ACTION_HAND_OFF_READ;
            if (!hears || (!serves && tree_role_of(calls->tree, effect) != ROLE_FUTEX_WAIT))
                continue;
            const InvocationId cause = causes_find(evidence->causes, effect).cause;
            if (cause != NO_ID && bitset_has(serving, tree_thread_of(calls->tree, cause)) != serves)
                bitset_add(contacts, serves ? effect : cause);
        }
    }
    return contacts;
}

typedef struct {
    const Evidence *evidence;
    const Bitset *hidden_locks; /* by process */
    const Bitset *contacts;     /* by invocation */
    GHashTable *indexes;
    GArray *all;             /* RequestRoute */
    RequestRoute *processes; /* each one's routes together */
} Routes;

static bool has_hidden_locks(const Routes *routes, const Request *request)
{
    return request->root == NO_ID && !request->one_way &&
           bitset_has(routes->hidden_locks,
                      evidence_process_of(routes->evidence, request->first_read));
}

static bool meets_worker(const Routes *routes, const RequestWork *work, RequestId id)
{
    const Request *request = &routes->evidence->requests[id];
    if (!has_hidden_locks(routes, request))
        return false;
    REQUEST_FOR_EACH(CallRange, range, work->ranges, id)
    for (CallIndex at = range->begin; at < range->end; at++) {
        const InvocationId call = routes->evidence->calls->all[at].id;
        if (call > request->first_read && call < request->last_write &&
            bitset_has(routes->contacts, call))
            return true;
    }
    return false;
}

static RequestRoute *all_of_process(const Routes *routes, const Request *request)
{
    return &routes->processes[evidence_process_of(routes->evidence, request->first_read)];
}

static RequestRoute *find_route(const Routes *routes, const Request *request)
{
    const Evidence *evidence = routes->evidence;
    const bool is_any = has_hidden_locks(routes, request);
    const uint32_t first = is_any ? evidence->calls->stacks
                                  : stack_of(evidence->calls, request->first_read),
                   second = is_any ? evidence_process_of(evidence, request->first_read)
                                   : stack_of(evidence->calls, request->last_write);
    uint32_t index = id_table_get(routes->indexes, first, second);
    if (index == NO_ID) {
        index = g_array_append_vals(routes->all, &(RequestRoute){0}, 1)->len - 1;
        id_table_set(routes->indexes, first, second, index);
    }
    return &g_array_index(routes->all, RequestRoute, index);
}

static void count_hand_offs(const Routes *routes, const RequestWork *work)
{
    const Evidence *evidence = routes->evidence;
    for (RequestId id = 0; id < evidence->request_count; id++) {
        const Request *request = &evidence->requests[id];
        const Link *link = find_way_out(evidence->tree, work, request, id);
        if (!link && !meets_worker(routes, work, id))
            continue;
        RequestRoute *route = find_route(routes, request);
        RequestRoute *process = all_of_process(routes, request);
        const bool is_aside = link && is_side_job(evidence->tree, work, id, link);
        route->seen++;
        route->side_jobs += is_aside;
        process->seen++;
        process->side_jobs += is_aside;
        /* One such request speaks for its whole route, so its own work must be sure. */
        route->is_notified |= link && tree_role_of(evidence->tree, link->effect) == ROLE_RECEIVE &&
                              !request_has_unsure_work(request);
    }
}

/* Where most requests leave a job, one that seems not to may have been missed. */
static bool often_hands_off(const RequestRoute *route)
{
    return route->seen - route->side_jobs > route->count / REQUESTS_PER_HAND_OFF ||
           route->seen > route->count / 2;
}

/* Recorded locks would show where a thread that never paused over a request had queued it. A route
 * that few requests took, such as that of a connection's first, is judged by its process. */
static bool may_be_partial(const Routes *routes, const RequestWork *work, RequestId id)
{
    const Request *request = &routes->evidence->requests[id];
    const bool was_put_aside = work->ranges.first[id + 1] - work->ranges.first[id] > 1;
    if (request->threads > 1 || !(was_put_aside || has_hidden_locks(routes, request)))
        return false;
    const RequestRoute *route = find_route(routes, request);
    return route->is_notified || often_hands_off(route) ||
           (route->count < REQUESTS_PER_HAND_OFF &&
            often_hands_off(all_of_process(routes, request))) ||
           meets_worker(routes, work, id);
}

void partial_requests_mark(const Evidence *evidence, const RequestWork *work)
{
    g_autoptr(Bitset) hidden_locks = find_hidden_locks(evidence);
    g_autoptr(Bitset) contacts = find_worker_contacts(evidence, hidden_locks);
    g_autoptr(GHashTable) indexes = id_table_new();
    g_autoptr(GArray) all = ARRAY_OF(RequestRoute);
    g_autofree RequestRoute *processes = g_new0(RequestRoute, evidence->processes);
    const Routes routes = {evidence, hidden_locks, contacts, indexes, all, processes};
    count_hand_offs(&routes, work);
    if (all->len == 0)
        return;
    for (RequestId id = 0; id < evidence->request_count; id++) {
        find_route(&routes, &evidence->requests[id])->count++;
        all_of_process(&routes, &evidence->requests[id])->count++;
    }
    for (RequestId id = 0; id < evidence->request_count; id++) {
        Request *request = &evidence->requests[id];
        request->may_be_partial = may_be_partial(&routes, work, id);
        if (request->may_be_partial)
            request->doubts |= request_doubt_bit(REQUEST_DOUBT_HAND_OFF);
    }
}

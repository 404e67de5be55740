#include "graphsh/requests/function_requests.h"

#include "common/column.h"
#include "common/fail.h"
#include "common/gallop.h"
#include "common/parallel.h"
#include "graphsh/model/instant_locks.h"
#include "graphsh/model/pattern.h"

/* Leaves a watched function's own calls, and of any other function the invocations that have a
 * recorded call beneath them. */
static void keep_roots(const CallTree *tree, Bitset *matches)
{
    g_autoptr(Bitset) watched = bitset_new(tree_summary(tree)->functions);
    g_autoptr(Bitset) has_call = bitset_new(matches->size);
    BitsetWalk others = bitset_walk(tree_calls_but_instant_locks(tree));
    for (InvocationId id; bitset_walk_next(&others, &id);)
        if (tree_role_of(tree, id) == ROLE_FUNCTION)
            bitset_add(watched, tree_function_of(tree, id));
    BitsetWalk calls = bitset_walk(tree_recorded_calls(tree));
    for (InvocationId id; bitset_walk_next(&calls, &id);)
        if (tree_role_of(tree, id) != ROLE_SAMPLE)
            for (; id != NO_ID && !bitset_has(has_call, id); id = tree_parent_of(tree, id))
                bitset_add(has_call, id);
    bitset_intersect(matches, has_call);
    BITSET_FOR_EACH(id, matches)
        if (bitset_has(watched, tree_function_of(tree, id)) &&
            tree_role_of(tree, id) != ROLE_FUNCTION)
            bitset_remove(matches, id);
}

bool function_requests_choose(Context *context, const char *text, GError **error)
{
    g_autoptr(Pattern) pattern = pattern_parse(text, error);
    g_autoptr(Graph) all = graph_new_whole(context->tree);
    g_autoptr(Bitset) matches = pattern ? pattern_select_or_original(pattern, all, error) : NULL;
    if (!matches)
        return false;
    keep_roots(context->tree, matches);
    if (bitset_next(matches, 0) == NO_ID)
        return fail(
            error,
            "no recorded call was made in a function that matches '%s'; try recording with --at",
            text);
    g_autoptr(RequestRoots) roots = request_roots_new(text, g_steal_pointer(&matches));
    context_set_request_roots(context, roots);
    return true;
}

/* Frames that are no calls count as beginning with the next call. */
static uint64_t start_of(const CallTree *tree, InvocationId id)
{
    for (; id < tree_summary(tree)->invocations; id++) {
        if (tree_call_of(tree, id) != NO_ID)
            return tree_start_ns(tree, id);
        if (tree_first_sample_ns(tree, id))
            return tree_first_sample_ns(tree, id);
    }
    return UINT64_MAX;
}

/* An invocation that is a request. */
typedef struct {
    InvocationId id;
    RequestId parent;
    uint64_t last_ns; /* at which a call beneath it was seen */
} RequestRoot;

static Request request_from(const CallTree *tree, const RequestRoot *found)
{
    const InvocationId root = found->id;
    const Duration duration = duration_seen_until(tree, root, found->last_ns);
    const char *name = tree_function(tree, tree_function_of(tree, root))->name;
    const InvocationId after = GALLOP(id, root, tree_summary(tree)->invocations, root,
                                      start_of(tree, id) <= duration.end_ns);
    return (Request){
        .exchange = NO_ID,
        .connection = NO_ID,
        .first_read = NO_ID,
        .root = root,
        .last_id = MAX(after, root + 1) - 1,
        .bounds = duration.bounds,
        .start_ns = duration.start_ns,
        .read_ns = duration.start_ns,
        .end_ns = duration.end_ns,
        .operation = g_str_has_prefix(name, "::") ? name + 2 : name,
        .doubts = tree_is_boundary(tree, root) ? 0 : request_doubt_bit(REQUEST_DOUBT_UNWATCHED),
        .parent = found->parent};
}

/* Fills `roots`. Returns, by invocation, the index of the innermost at or above it, or NO_ID. */
static uint32_t *list_roots(const CallTree *tree, const Bitset *chosen, RequestRoot *roots)
{
    uint32_t *around = column_new(uint32_t, chosen->size), count = 0;
    for (InvocationId id = 0; id < chosen->size; id++) {
        const InvocationId parent = tree_parent_of(tree, id);
        uint32_t index = parent == NO_ID ? NO_ID : around[parent];
        if (bitset_has(chosen, id)) {
            roots[count] = (RequestRoot){id, index, 0};
            index = count++;
        }
        around[id] = index;
        if (index != NO_ID && tree_call_of(tree, id) != NO_ID) {
            const uint64_t seen_ns = call_last_seen_ns(tree, id);
            roots[index].last_ns = MAX(roots[index].last_ns, seen_ns);
        }
    }
    while (count-- > 0) {
        const RequestRoot *root = &roots[count];
        if (root->parent != NO_ID)
            roots[root->parent].last_ns = MAX(roots[root->parent].last_ns, root->last_ns);
    }
    return around;
}

typedef struct {
    const CallTree *tree;
    const RequestRoot *roots;
    GArray *requests;
} RootsJob;

static void make_requests(void *data, ParallelPart part)
{
    const RootsJob *job = data;
    for (uint32_t i = part.first; i < part.end; i++)
        g_array_index(job->requests, Request, i) = request_from(job->tree, &job->roots[i]);
}

/* A request's first and last calls may be those of a request within it. */
static void find_ends(const FunctionRequests *found, const ThreadCalls *calls)
{
    Request *all = (Request *)found->requests->data;
    for (CallIndex at = 0; at < calls->first[calls->threads]; at++) {
        if (found->around[at] == NO_ID)
            continue;
        Request *request = &all[found->around[at]];
        request->first_read = MIN(request->first_read, calls->all[at].id);
        request->last_write = calls->all[at].id;
    }
    for (guint i = found->requests->len; i-- > 0;) {
        if (all[i].parent == NO_ID)
            continue;
        Request *outer = &all[all[i].parent];
        outer->first_read = MIN(outer->first_read, all[i].first_read);
        outer->last_write = MAX(outer->last_write, all[i].last_write);
    }
}

/* Coroutines that run the same code have the same stacks, so the calls of one that was suspended
 * may lie beneath a later one's request. `suspended_until_ns` and `recent` are its thread's. */
static void doubt_other_stacks(Request *request, const ThreadCalls *calls,
                               uint64_t *suspended_until_ns, CallIndex *recent)
{
    if (request->start_ns < *suspended_until_ns)
        request->doubts |= request_doubt_bit(REQUEST_DOUBT_OTHER_STACKS);
    if (request->bounds != DURATION_EXACT)
        return;
    const CallIndex next = thread_calls_find_near(calls, request->last_write, recent) + 1;
    if (next < calls->first[tree_thread_of(calls->tree, request->root) + 1] &&
        thread_calls_get(calls, next).start_ns < request->end_ns) {
        request->doubts |= request_doubt_bit(REQUEST_DOUBT_OTHER_STACKS);
        *suspended_until_ns = MAX(*suspended_until_ns, request->end_ns);
    }
}

FunctionRequests function_requests_find(Context *context)
{
    const ThreadCalls *calls = context_thread_calls(context);
    const Bitset *chosen = context_request_roots(context);
    const uint32_t count = bitset_count(chosen);
    FunctionRequests found = {g_array_set_size(column_array_new(Request, count), count),
                              column_new(uint32_t, calls->first[calls->threads] + 1)};
    g_autofree RequestRoot *roots = column_new0(RequestRoot, count);
    g_autofree uint32_t *around = list_roots(context->tree, chosen, roots);
    for (CallIndex at = 0; at < calls->first[calls->threads]; at++)
        found.around[at] = around[calls->all[at].id];
    g_clear_pointer(&around, g_free);
    parallel_divide(count, LEAST_REQUESTS_IN_PART, make_requests,
                    &(RootsJob){context->tree, roots, found.requests});
    find_ends(&found, calls);
    g_autofree uint64_t *suspended_until_ns = g_new0(uint64_t, calls->threads + 1);
    g_autofree CallIndex *recent = g_new0(CallIndex, calls->threads + 1);
    FOR_EACH(Request, request, found.requests) {
        const TreeThreadId thread = tree_thread_of(calls->tree, request->root);
        doubt_other_stacks(request, calls, &suspended_until_ns[thread], &recent[thread]);
    }
    return found;
}

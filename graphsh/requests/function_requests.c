#include "graphsh/requests/function_requests.h"

#include "common/column.h"
#include "common/fail.h"
#include "common/gallop.h"
#include "graphsh/model/pattern.h"

/* Leaves a watched function's own calls, and of any other function the invocations that have a
 * recorded call beneath them. */
static void keep_roots(const CallTree *tree, Bitset *matches)
{
    g_autoptr(Bitset) watched = bitset_new(tree_summary(tree)->functions);
    g_autoptr(Bitset) has_call = bitset_new(matches->size);
    for (InvocationId id = matches->size; id-- > 0;) {
        if (tree_role_of(tree, id) == ROLE_FUNCTION)
            bitset_add(watched, tree_function_of(tree, id));
        if (tree_call_of(tree, id) != NO_ID && tree_role_of(tree, id) != ROLE_SAMPLE)
            bitset_add(has_call, id);
        if (bitset_has(has_call, id) && tree_parent_of(tree, id) != NO_ID)
            bitset_add(has_call, tree_parent_of(tree, id));
    }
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

static Request request_from(Context *context, InvocationId root, RequestId parent)
{
    const CallTree *tree = context->tree;
    const Duration duration = durations_of(context_durations(context), root);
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
        .parent = parent};
}

/* By invocation: the index of the innermost request at or above it, or NO_ID. */
static uint32_t *list_requests(Context *context, GArray *requests)
{
    const CallTree *tree = context->tree;
    const Bitset *roots = context_request_roots(context);
    uint32_t *around = column_new(uint32_t, roots->size);
    for (InvocationId id = 0; id < roots->size; id++) {
        const InvocationId parent = tree_parent_of(tree, id);
        around[id] = parent == NO_ID ? NO_ID : around[parent];
        if (bitset_has(roots, id)) {
            const Request request = request_from(context, id, around[id]);
            around[id] = g_array_append_val(requests, request)->len - 1;
        }
    }
    return around;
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
 * may lie beneath a later one's request. `suspended_until_ns` is its thread's. */
static void doubt_other_stacks(Request *request, const ThreadCalls *calls,
                               uint64_t *suspended_until_ns)
{
    if (request->start_ns < *suspended_until_ns)
        request->doubts |= request_doubt_bit(REQUEST_DOUBT_OTHER_STACKS);
    const CallIndex next = thread_calls_find(calls, request->last_write) + 1;
    if (request->bounds == DURATION_EXACT &&
        next < calls->first[tree_thread_of(calls->tree, request->root) + 1] &&
        thread_calls_get(calls, next).start_ns < request->end_ns) {
        request->doubts |= request_doubt_bit(REQUEST_DOUBT_OTHER_STACKS);
        *suspended_until_ns = MAX(*suspended_until_ns, request->end_ns);
    }
}

FunctionRequests function_requests_find(Context *context)
{
    const ThreadCalls *calls = context_thread_calls(context);
    FunctionRequests found = {ARRAY_OF(Request), no_ids_new(calls->first[calls->threads])};
    g_autofree uint32_t *around = list_requests(context, found.requests);
    for (CallIndex at = 0; at < calls->first[calls->threads]; at++)
        found.around[at] = around[calls->all[at].id];
    find_ends(&found, calls);
    g_autofree uint64_t *suspended_until_ns = g_new0(uint64_t, calls->threads + 1);
    FOR_EACH(Request, request, found.requests)
        doubt_other_stacks(request, calls,
                           &suspended_until_ns[tree_thread_of(calls->tree, request->root)]);
    return found;
}

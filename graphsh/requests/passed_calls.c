#include "graphsh/requests/passed_calls.h"

#include "common/order.h"

/* Finds the passed calls of one thread around one range of a request's calls. */
typedef struct {
    const Evidence *evidence;
    const ThreadCalls *calls;
    RequestId id;
    TreeThreadId thread;
    const RequestId
        *begins; /* by CallIndex: the latest request to have a range that begins there */
} RangeExtender;

/* The thread's first passed call after an invocation. */
static CallIndex first_after(const RangeExtender *state, InvocationId id)
{
    const ThreadCalls *calls = state->calls;
    return BISECT(at, calls->first_passed[state->thread], calls->first_passed[state->thread + 1],
                  calls->passed[at].id <= id);
}

/* A caller's id grows with its depth. */
static int64_t nearness(const CallTree *tree, InvocationId earlier, InvocationId later)
{
    const InvocationId caller = tree_common_caller(tree, earlier, later);
    return caller == NO_ID ? -1 : (int64_t)caller;
}

/* The calls before a range go with it if they share a caller with it that the call before lacks. */
static CallIndex find_begin(const RangeExtender *state, CallIndex begin)
{
    const ThreadCalls *calls = state->calls;
    const Request *request = &state->evidence->requests[state->id];
    const InvocationId first = calls->all[begin].id;
    const CallIndex end = first_after(state, first);
    if (request->root != NO_ID && first == request->first_read)
        return first_after(state, request->root);
    if (first <= request->first_read || begin == calls->first[state->thread])
        return end;
    const InvocationId before = calls->all[begin - 1].id;
    const int64_t shared = nearness(calls->tree, before, first);
    return BISECT(at, first_after(state, before), end,
                  nearness(calls->tree, calls->passed[at].id, first) <= shared);
}

/* Likewise after it. All go with it if the next call is the request's too. */
static CallIndex find_end(const RangeExtender *state, CallIndex end)
{
    const ThreadCalls *calls = state->calls;
    const Request *request = &state->evidence->requests[state->id];
    const InvocationId last = calls->all[end - 1].id;
    const bool has_next = end < calls->first[state->thread + 1];
    const InvocationId next = has_next ? calls->all[end].id : NO_ID;
    const CallIndex from = first_after(state, last), to = first_after(state, next);
    if (has_next && state->begins[end] == state->id)
        return to;
    const bool is_within = evidence_request_around(state->evidence, end - 1) == state->id;
    const int64_t shared = is_within  ? (int64_t)request->root - 1
                           : has_next ? nearness(calls->tree, last, next)
                                      : -1;
    return BISECT(at, from, to,
                  (request->one_way || calls->passed[at].id <= request->last_id) &&
                      nearness(calls->tree, last, calls->passed[at].id) > shared);
}

static void extend_ranges(RangeExtender *state, const RequestLists *ranges, GArray *found)
{
    CallRange before = {0};
    REQUEST_FOR_EACH(CallRange, range, *ranges, state->id)
    {
        state->thread = tree_thread_of(state->calls->tree, state->calls->all[range->begin].id);
        CallRange passed = {find_begin(state, range->begin), find_end(state, range->end)};
        if (passed.begin >= before.begin && passed.begin < before.end)
            passed.begin = before.end;
        if (passed.begin < passed.end) {
            g_array_append_val(found, passed);
            before = passed;
        }
    }
}

RequestLists passed_calls_assign(const Evidence *evidence, const RequestLists *ranges)
{
    const ThreadCalls *calls = evidence->calls;
    RequestLists found = {g_array_sized_new(false, false, sizeof(CallRange), 1),
                          g_new0(uint32_t, evidence->request_count + 1)};
    if (calls->first_passed[calls->threads] == 0)
        return found;
    g_autofree RequestId *begins = no_ids_new(calls->first[calls->threads]);
    RangeExtender state = {.evidence = evidence, .calls = calls, .begins = begins};
    for (; state.id < evidence->request_count; state.id++) {
        REQUEST_FOR_EACH(CallRange, range, *ranges, state.id)
        begins[range->begin] = state.id;
        extend_ranges(&state, ranges, found.items);
        found.first[state.id + 1] = found.items->len;
    }
    return found;
}

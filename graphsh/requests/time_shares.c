#include "graphsh/requests/time_shares.h"

#include "common/id_table.h"
#include "common/order.h"
#include "graphsh/model/names.h"
#include "graphsh/requests/thread_calls.h"

/* Sums shares that have equal keys. */
typedef struct {
    GArray *shares;
    GHashTable *indices;
} ShareSums;

static ShareSums sums_new(void)
{
    return (ShareSums){ARRAY_OF(TimeShare), id_table_new()};
}

static void sums_add(ShareSums *sums, uint64_t key, const TimeShare *share)
{
    const uint64_t kind = 2 * (uint64_t)share->step.kind + share->is_before_call;
    const uint32_t index = id_table_get(sums->indices, kind, key);
    if (index == NO_ID) {
        id_table_set(sums->indices, kind, key, sums->shares->len);
        g_array_append_vals(sums->shares, share, 1);
        return;
    }
    TimeShare *sum = &g_array_index(sums->shares, TimeShare, index);
    sum->total_ns += share->total_ns;
    sum->stalled_ns += share->stalled_ns;
    sum->calls += share->first_call != sum->first_call;
    if (critical_step_ns(&share->step) > critical_step_ns(&sum->step)) {
        sum->step = share->step;
        sum->has_run_function = share->has_run_function;
    }
}

static GArray *sums_finish(ShareSums *sums)
{
    g_hash_table_unref(sums->indices);
    return sums->shares;
}

TreeFunctionId time_shares_named_caller(const CallTree *tree, InvocationId id)
{
    while ((id = tree_parent_of(tree, id)) != NO_ID &&
           tree_role_of(tree, id) != ROLE_THREAD_START) {
        const TreeFunction *function = tree_function(tree, tree_function_of(tree, id));
        if (function_has_name(function) && !name_is_go_plumbing(function->name))
            return tree_function_of(tree, id);
    }
    return NO_ID;
}

/* A caller is numbered before its callees. */
TreeFunctionId time_shares_common_caller(const CallTree *tree, InvocationId one, InvocationId other)
{
    InvocationId below = MAX(one, other);
    while (one != other && one != NO_ID && other != NO_ID) {
        InvocationId *later = one > other ? &one : &other;
        below = *later;
        *later = tree_parent_of(tree, below);
    }
    return one == other ? time_shares_named_caller(tree, below) : NO_ID;
}

/* Adds the part of a running step that lies between two times. */
static void add_stretch(ShareSums *sums, Context *context, const CriticalStep *step,
                        InvocationId call, bool is_before_call, uint64_t from_ns, uint64_t to_ns)
{
    const CallTree *tree = context->tree;
    /* A call that begins as the step ends may be another request's. */
    const bool is_beyond = tree_start_ns(tree, call) >= step->end_ns;
    TimeShare share = {*step, is_beyond ? step->call : call, is_before_call, .calls = 1};
    share.step.call = call;
    share.step.start_ns = MAX(from_ns, step->start_ns);
    share.step.end_ns = MIN(to_ns, step->end_ns);
    if (share.step.start_ns >= share.step.end_ns)
        return;
    share.start_ns = share.step.start_ns;
    share.total_ns = critical_step_ns(&share.step);
    if (step->stalled_ns > 0)
        share.stalled_ns = stalls_within_ns(context_stalls(context), tree_thread_of(tree, call),
                                            share.step.start_ns, share.step.end_ns);
    /* The step's function is known only for the step as a whole. */
    share.has_run_function =
        step->function_ran && is_before_call && 4 * share.total_ns >= 3 * critical_step_ns(step);
    if (!share.has_run_function)
        share.step.function = time_shares_named_caller(tree, call);
    sums_add(sums, call, &share);
}

static void add_running_step(ShareSums *sums, Context *context, const CriticalStep *step)
{
    const ThreadCalls *calls = context_thread_calls(context);
    const CallIndex last = thread_calls_find(calls, step->call);
    const CallIndex earliest = calls->first[tree_thread_of(calls->tree, step->call)];
    CallIndex at = last;
    while (at > earliest && thread_calls_get(calls, at - 1).end_ns > step->start_ns)
        at--;
    for (uint64_t from_ns = step->start_ns; at <= last; at++) {
        const TreeCall call = thread_calls_get(calls, at);
        const uint64_t start_ns = MAX(from_ns, call.start_ns);
        const uint64_t end_ns = at == last ? step->end_ns : MAX(start_ns, call.end_ns);
        add_stretch(sums, context, step, calls->all[at].id, true, from_ns, start_ns);
        add_stretch(sums, context, step, calls->all[at].id, false, start_ns, end_ns);
        from_ns = end_ns;
    }
}

/* A loop may have come round several times before the poll that ended a wait. */
static bool is_before_its_call(const CallTree *tree, const CriticalStep *step)
{
    const TreeCall call = tree_call(tree, step->call);
    if (step->kind == CRITICAL_WAITING && call.role == ROLE_POLL && step->cause == NO_ID &&
        !step->is_outside_calls)
        return false;
    return step->start_ns + critical_step_ns(step) / 2 < call.start_ns;
}

static GArray *sum_by_call(Context *context, const GArray *path)
{
    ShareSums sums = sums_new();
    FOR_EACH(CriticalStep, step, path) {
        if (step->kind == CRITICAL_RUNNING) {
            add_running_step(&sums, context, step);
            continue;
        }
        const TimeShare share = {*step,
                                 step->call,
                                 is_before_its_call(context->tree, step),
                                 .has_run_function = step->function_ran,
                                 .start_ns = step->start_ns,
                                 .total_ns = critical_step_ns(step),
                                 .stalled_ns = step->stalled_ns,
                                 .calls = 1};
        sums_add(&sums, step->call, &share);
    }
    return sums_finish(&sums);
}

/* The wait for the request's own read is a place apart, as replies may be read from its stack. */
static uint64_t place_of(const TimeShares *shares, const TimeShare *share)
{
    const ThreadCalls *calls = context_thread_calls(shares->context);
    const InvocationId call = share->step.call;
    const uint64_t thread = tree_thread_of(calls->tree, call);
    const uint64_t group = 2 * thread + share->has_run_function;
    return group << 32 | (share->has_run_function ? share->step.function
                          : call == shares->request->first_read
                              ? NO_ID
                              : calls->all[thread_calls_find(calls, call)].stack);
}

static int compare_longest_first(const void *left, const void *right)
{
    return COMPARE(((const TimeShare *)right)->total_ns, ((const TimeShare *)left)->total_ns);
}

/* The request's next call on the same thread; or the call itself, if there is none. */
static InvocationId next_own_call(const TimeShares *shares, InvocationId id)
{
    const CallTree *tree = shares->context->tree;
    FOR_EACH(InvocationId, own, shares->journey.calls)
        if (*own > id && tree_thread_of(tree, *own) == tree_thread_of(tree, id))
            return *own;
    return id;
}

TimeShares *time_shares_find(Context *context, RequestId id)
{
    TimeShares *shares = g_new(TimeShares, 1);
    const Request *request = requests_get(context_requests(context), id);
    *shares = (TimeShares){context,
                           request,
                           requests_journey(context_requests(context), id),
                           request->end_ns - request->start_ns,
                           critical_path(context, id),
                           .long_shares = ARRAY_OF(TimeShare)};
    g_autoptr(GArray) by_call = sum_by_call(context, shares->path);
    ShareSums places = sums_new(), brief = sums_new();
    for (guint i = 0; i < by_call->len; i++) {
        TimeShare *share = &g_array_index(by_call, TimeShare, i);
        if (share->is_before_call && time_shares_is_anothers(shares, share->first_call))
            share->first_call = next_own_call(shares, share->first_call);
        sums_add(&places, place_of(shares, share), share);
        if (time_shares_is_long(shares, share->total_ns))
            g_array_append_vals(shares->long_shares, share, 1);
        else
            sums_add(&brief, place_of(shares, share), share);
    }
    g_autoptr(GArray) brief_sums = sums_finish(&brief);
    FOR_EACH(TimeShare, sum, brief_sums)
        if (time_shares_is_long(shares, sum->total_ns))
            g_array_append_vals(shares->long_shares, sum, 1);
    shares->places = sums_finish(&places);
    g_array_sort(shares->places, compare_longest_first);
    g_array_sort(shares->long_shares, compare_longest_first);
    return shares;
}

void time_shares_free(TimeShares *shares)
{
    journey_clear(&shares->journey);
    g_array_unref(shares->path);
    g_array_unref(shares->places);
    g_array_unref(shares->long_shares);
    g_free(shares);
}

bool time_shares_is_elsewhere(const TimeShares *shares, const TimeShare *share)
{
    const CallTree *tree = shares->context->tree;
    return share->step.waiter != NO_ID &&
           tree_thread_of(tree, share->step.waiter) != tree_thread_of(tree, share->step.call);
}

bool time_shares_is_anothers(const TimeShares *shares, InvocationId id)
{
    return tree_role_of(shares->context->tree, id) != ROLE_FUNCTION &&
           requests_of(context_requests(shares->context), id) != NO_ID &&
           !journey_has_call(&shares->journey, id);
}

bool time_shares_has_call(const TimeShares *shares, InvocationId id)
{
    const CallTree *tree = shares->context->tree;
    const TreeCall call = tree_call(tree, id);
    const CriticalStep *steps = (const CriticalStep *)shares->path->data;
    guint at = 0;
    for (guint beyond = shares->path->len; at < beyond;) {
        const guint middle = (at + beyond) / 2;
        if (steps[middle].end_ns < call.start_ns)
            at = middle + 1;
        else
            beyond = middle;
    }
    for (; at < shares->path->len && steps[at].start_ns <= call.end_ns; at++)
        if (steps[at].cause == id ||
            (tree_thread_of(tree, steps[at].call) == tree_thread_of(tree, id) &&
             id <= steps[at].call))
            return true;
    return false;
}

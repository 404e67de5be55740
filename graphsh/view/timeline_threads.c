/* Which threads get lanes, when a graph has too many. */
#include "common/id_table.h"
#include "common/order.h"
#include "graphsh/view/runtime_calls.h"
#include "graphsh/view/timeline.h"

#include <stdlib.h>

/* With more threads than this, a request's page has one lane for work that may be another's. */
enum { FEW_THREADS = 3 };

typedef struct {
    TreeThreadId thread;
    uint32_t members;
    uint32_t kind;         /* equal for threads that have the same functions */
    uint64_t long_ns;      /* in the long shares of a request's latency */
    bool has_own_work;     /* on its critical path, or not shared with other requests */
    bool has_program_work; /* a call that is more than a runtime's own synchronisation */
    bool is_end;           /* it sent or read the request, or wrote the reply */
    bool sends_or_receives, is_first_of_kind;
} LaneCandidate;

static int compare_candidates(const void *left, const void *right)
{
    const LaneCandidate *a = left, *b = right;
    if (a->is_end != b->is_end)
        return b->is_end - a->is_end;
    if (a->long_ns != b->long_ns)
        return COMPARE(b->long_ns, a->long_ns);
    if (a->is_first_of_kind != b->is_first_of_kind)
        return b->is_first_of_kind - a->is_first_of_kind;
    if (a->sends_or_receives != b->sends_or_receives)
        return b->sends_or_receives - a->sends_or_receives;
    return COMPARE(b->members, a->members) ?: COMPARE(a->thread, b->thread);
}

static void describe_work(const Timeline *timeline, InvocationId call, LaneCandidate *candidate)
{
    candidate->has_own_work = candidate->has_own_work ||
                              !requests_share(context_requests(timeline->context), call) ||
                              time_shares_has_call(timeline->shares, call);
    candidate->has_program_work =
        candidate->has_program_work || (tree_role_of(timeline->tree, call) != ROLE_THREAD_START &&
                                        !runtime_synchronises(timeline->tree, call));
}

static void describe_request(const Timeline *timeline, LaneCandidate *candidates)
{
    const Request *request = timeline->shares->request;
    const InvocationId ends[] = {
        causes_find(context_causes(timeline->context), request->first_read).cause,
        request->first_read, request->last_write};
    for (size_t i = request->root == NO_ID ? 0 : 1; i < G_N_ELEMENTS(ends); i++)
        if (ends[i] != NO_ID)
            candidates[tree_thread_of(timeline->tree, ends[i])].is_end = true;
    FOR_EACH(TimeShare, share, timeline->shares->long_shares)
        candidates[tree_thread_of(timeline->tree, share->first_call)].long_ns += share->total_ns;
}

static void describe_threads(const Timeline *timeline, const Graph *graph,
                             LaneCandidate *candidates)
{
    g_autoptr(GHashTable) seen = id_table_new();
    BITSET_FOR_EACH(id, graph->members) {
        TreeThreadId thread = tree_thread_of(graph->tree, id);
        TreeFunctionId function = tree_function_of(graph->tree, id);
        LaneCandidate *candidate = &candidates[thread];
        candidate->thread = thread;
        candidate->members++;
        TreeCall call = tree_call(graph->tree, id);
        candidate->sends_or_receives |=
            call_moves_bytes(&call) && timeline_is_on_socket(timeline, id);
        if (timeline->shares && tree_call_of(graph->tree, id) != NO_ID)
            describe_work(timeline, id, candidate);
        if (id_table_get(seen, thread, function) == NO_ID) {
            id_table_set(seen, thread, function, id);
            candidate->kind += g_str_hash(tree_function(graph->tree, function)->name);
        }
    }
    if (timeline->shares)
        describe_request(timeline, candidates);
}

Bitset *timeline_choose_threads(Timeline *timeline, const Graph *graph)
{
    uint32_t threads = tree_summary(graph->tree)->threads, count = 0;
    g_autofree LaneCandidate *candidates = g_new0(LaneCandidate, threads + 1);
    describe_threads(timeline, graph, candidates);
    g_autoptr(GHashTable) kinds = g_hash_table_new(NULL, NULL);
    for (TreeThreadId id = 0; id < threads; id++) {
        if (candidates[id].members == 0)
            continue;
        candidates[id].is_first_of_kind =
            g_hash_table_add(kinds, GUINT_TO_POINTER(candidates[id].kind));
        candidates[count++] = candidates[id];
    }
    qsort(candidates, count, sizeof *candidates, compare_candidates);

    Bitset *chosen = bitset_new(threads);
    for (uint32_t i = 0; i < count; i++) {
        const LaneCandidate *candidate = &candidates[i];
        const bool is_optional = timeline->shares && count > FEW_THREADS && candidate->long_ns == 0;
        if (is_optional && !candidate->has_program_work)
            continue;
        if (is_optional && !candidate->has_own_work) {
            if (timeline->possible_threads++ > 0)
                continue;
            timeline->stand_in = candidate->thread;
        }
        if (bitset_count(chosen) < TIMELINE_MAX_THREADS)
            bitset_add(chosen, candidate->thread);
    }
    timeline->threads_left_out = count - bitset_count(chosen);
    return chosen;
}

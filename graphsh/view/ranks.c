#include "graphsh/view/ranks.h"

#include "common/id_table.h"
#include "common/order.h"
#include "graphsh/causes/waits.h"
#include "graphsh/view/runtime_calls.h"

enum { CALLERS_OF_LONG_STEP = 3, MAJOR_LOCKS = 10, FEW_STEPS = 30 };

static const char *module_of(const Timeline *timeline, StepId id)
{
    const CallTree *tree = timeline->tree;
    return tree_function(tree, tree_function_of(tree, timeline_step(timeline, id)->id))->module;
}

static bool has_name(const Timeline *timeline, StepId id)
{
    const CallTree *tree = timeline->tree;
    return function_has_name(
        tree_function(tree, tree_function_of(tree, timeline_step(timeline, id)->id)));
}

/* One that nobody asked to watch. */
static bool is_plain_function(const Timeline *timeline, StepId id)
{
    return tree_role_of(timeline->tree, timeline_step(timeline, id)->id) != ROLE_FUNCTION;
}

static bool is_interpreter_frame(const Timeline *timeline, StepId id)
{
    const LaneStep *step = timeline_step(timeline, id);
    return step->kind == STEP_FRAME && is_plain_function(timeline, id) &&
           runtime_has_function(timeline->tree, step->id);
}

static StepRank own_rank(const Timeline *timeline, StepId id)
{
    const LaneStep *step = timeline_step(timeline, id);
    if (tree_role_of(timeline->tree, step->id) == ROLE_FUNCTION && !step->is_folded &&
        !step_is_linked(step)) {
        if (timeline->watches_many && !step->is_partial)
            return RANK_WATCHED;
        if (!timeline->watches_many && step->kind == STEP_FRAME)
            return RANK_FRAME;
    }
    if (step->kind == STEP_FRAME)
        return step->caller != NO_ID &&
                       g_str_equal(module_of(timeline, id), module_of(timeline, step->caller))
                   ? RANK_INNER_FRAME
                   : RANK_FRAME;
    if (step->kind != STEP_EVENT || step->is_folded)
        return RANKS;
    TreeCall call = tree_call(timeline->tree, step->id);
    if (step_is_linked(step) || call_moves_bytes(&call) || call.role == ROLE_FUNCTION ||
        call.role == ROLE_OTHER)
        return RANK_KEY;
    return step->hold == NO_ID ? RANK_MINOR_CALL : RANK_LOCK;
}

/* The first step that had this key; that may be this one. */
static StepId first_with(GHashTable *firsts, uint64_t group, uint64_t key, StepId id)
{
    StepId first = id_table_get(firsts, group, key);
    if (first == NO_ID)
        id_table_set(firsts, group, key, first = id);
    return first;
}

static uint64_t pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* What tells apart the calls from one place. */
static uint32_t target_of(const Timeline *timeline, const LaneStep *step)
{
    if (step->hold != NO_ID)
        return holds_get(timeline->holds, step->hold).lock;
    TreeThreadId other = step->elsewhere != NO_ID ? step->elsewhere : step->origin;
    const uint32_t target = other == NO_ID ? objects_of(timeline->objects, step->id)
                                           : g_str_hash(tree_thread(timeline->tree, other)->name);
    return target ^ g_str_hash(timeline_operation(timeline, step->id) ?: "");
}

static void find_repeats(Ranking *ranking, const Timeline *timeline)
{
    g_autoptr(GHashTable) paths = id_table_new();
    g_autoptr(GHashTable) events = id_table_new();
    g_autoptr(GHashTable) locks = id_table_new();
    g_autofree StepId *path_ids = g_new(StepId, timeline->steps->len);
    for (StepId id = 0; id < timeline->steps->len; id++) {
        const LaneStep *step = timeline_step(timeline, id);
        StepId above = step->caller == NO_ID ? NO_ID : path_ids[step->caller];
        path_ids[id] = first_with(paths, step->lane,
                                  pair(above, tree_function_of(timeline->tree, step->id)), id);
        ranking->like[id] = NO_ID;
        if (timeline->shares && step->kind == STEP_FRAME && path_ids[id] != id &&
            is_plain_function(timeline, id))
            ranking->of[id] = RANK_PLAIN_FRAME;
        if (step->kind != STEP_EVENT || step->is_folded)
            continue;
        uint32_t target = target_of(timeline, step);
        LaneId from = step->cause == NO_ID ? NO_ID : timeline_step(timeline, step->cause)->lane;
        StepId first =
            first_with(events, pair(path_ids[id], from), pair(step->holds_open, target), id);
        bool was_taken = step->hold != NO_ID && first_with(locks, step->lane, target, id) != id;
        bool waited = tree_call(timeline->tree, step->id).flags & CALL_WAITED;
        if (first != id) {
            ranking->like[id] = first;
            ranking->of[id] = RANK_AGAIN;
        }
        if (was_taken && step->held_to == id && !waited && !step_is_linked(step))
            ranking->of[id] = RANK_LOCK_AGAIN;
    }
}

static void promote(Ranking *ranking, const Timeline *timeline, StepId id)
{
    if (id != NO_ID && ranking->of[id] == RANK_AGAIN)
        ranking->of[id] = own_rank(timeline, id);
}

/* Keeps both ends of each arrow, the last message of each lane, and the call of each reply. */
static void keep_arrows_whole(Ranking *ranking, const Timeline *timeline)
{
    uint32_t lanes_done = 0;
    for (guint i = timeline->order->len; i-- > 0;) {
        StepId id = g_array_index(timeline->order, StepId, i);
        const LaneStep *step = timeline_step(timeline, id);
        if (step_is_linked(step) && timeline_is_on_socket(timeline, step->id) &&
            !(lanes_done & 1U << step->lane)) {
            lanes_done |= 1U << step->lane;
            promote(ranking, timeline, id);
        }
        if (ranking->of[id] == RANK_KEY) {
            promote(ranking, timeline, step->cause);
            promote(ranking, timeline, step->asked);
        }
    }
    /* If several reads took the bytes of one write, only the first is kept. */
    g_autoptr(Bitset) answered = bitset_new(timeline->steps->len);
    for (guint i = 0; i < timeline->order->len; i++) {
        StepId id = g_array_index(timeline->order, StepId, i);
        const LaneStep *step = timeline_step(timeline, id);
        if (step->cause != NO_ID && ranking->of[step->cause] == RANK_KEY &&
            !bitset_has(answered, step->cause)) {
            bitset_add(answered, step->cause);
            promote(ranking, timeline, id);
        }
    }
}

static bool is_brief(const Timeline *timeline, const LaneStep *step)
{
    const TreeCall call = tree_call(timeline->tree, step->id);
    const bool has_slept =
        role_is_wait(call.role) &&
        (!(call.flags & CALL_RETURNED) || call.end_ns - call.start_ns >= SHORTEST_WAIT_NS);
    return !(call.flags & CALL_WAITED) && !has_slept && !step_is_linked(step);
}

static void demote_runtime_calls(Ranking *ranking, const Timeline *timeline)
{
    FOR_EACH(StepId, id, timeline->order) {
        const LaneStep *step = timeline_step(timeline, *id);
        if (ranking->of[*id] < RANK_KEY && is_brief(timeline, step) &&
            runtime_synchronises(timeline->tree, step->id))
            ranking->of[*id] = RANK_NOISE;
    }
}

typedef struct {
    ObjectId lock;
    uint64_t wait_ns, hold_ns;
} LockUse;

static int compare_most_used_first(const void *left, const void *right)
{
    const LockUse *a = left, *b = right;
    return COMPARE(b->wait_ns, a->wait_ns) ?: COMPARE(b->hold_ns, a->hold_ns);
}

/* Of the locks that are not yet noise, those that were waited for and then held longest. */
static GHashTable *find_major_locks(const Ranking *ranking, const Timeline *timeline)
{
    g_autoptr(GArray) uses = ARRAY_OF(LockUse);
    g_autoptr(GHashTable) indices = id_table_new();
    FOR_EACH(StepId, id, timeline->order) {
        const LaneStep *step = timeline_step(timeline, *id);
        if (step->hold == NO_ID || ranking->of[*id] == RANK_NOISE)
            continue;
        const Hold hold = holds_get(timeline->holds, step->hold);
        const uint32_t index = first_with(indices, 0, hold.lock, uses->len);
        if (index == uses->len)
            g_array_append_vals(uses, &(LockUse){.lock = hold.lock}, 1);
        LockUse *use = &g_array_index(uses, LockUse, index);
        use->wait_ns += hold.wait_ns;
        use->hold_ns += step->times * holds_duration_ns(timeline->holds, &hold);
    }
    g_array_sort(uses, compare_most_used_first);
    GHashTable *major = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < MIN(uses->len, MAJOR_LOCKS); i++)
        g_hash_table_add(major, GUINT_TO_POINTER(g_array_index(uses, LockUse, i).lock));
    return major;
}

/* Of brief calls: those on a lock that begin no hold, holds from before the request arrived, and
 * on a long page whatever may be another request's, unless it sleeps or syncs. */
static bool tells_little(const Timeline *timeline, const LaneStep *step)
{
    const Role role = tree_role_of(timeline->tree, step->id);
    if (role >= ROLE_LOCK && role <= ROLE_LOCK_DESTROY && step->hold == NO_ID)
        return true;
    if (step->hold != NO_ID && step->time_ns < timeline->shares->request->start_ns)
        return true;
    return timeline->order->len > FEW_STEPS && role != ROLE_SLEEP && role != ROLE_SYNC &&
           role != ROLE_FUNCTION && requests_share(context_requests(timeline->context), step->id);
}

static void demote_minor_steps(Ranking *ranking, const Timeline *timeline)
{
    FOR_EACH(StepId, id, timeline->order) {
        const LaneStep *step = timeline_step(timeline, *id);
        if (ranking->of[*id] < RANK_KEY && is_brief(timeline, step) && tells_little(timeline, step))
            ranking->of[*id] = RANK_NOISE;
    }
    g_autoptr(GHashTable) major = find_major_locks(ranking, timeline);
    FOR_EACH(StepId, id, timeline->order) {
        const LaneStep *step = timeline_step(timeline, *id);
        if (step->hold != NO_ID && is_brief(timeline, step) &&
            !g_hash_table_contains(major, GUINT_TO_POINTER(target_of(timeline, step))))
            ranking->of[*id] = RANK_NOISE;
    }
}

static void demote_plain_frames(Ranking *ranking, const Timeline *timeline)
{
    for (StepId id = 0; id < timeline->steps->len; id++) {
        if (is_interpreter_frame(timeline, id))
            ranking->of[id] = RANK_NOISE;
        else if (timeline_step(timeline, id)->kind == STEP_FRAME && !has_name(timeline, id) &&
                 is_plain_function(timeline, id))
            ranking->of[id] = RANK_PLAIN_FRAME;
    }
}

/* The time that a step's own call took within the request, on its critical path or beside it. */
static uint64_t time_in_request_ns(const Timeline *timeline, const LaneStep *step)
{
    const Request *request = timeline->shares->request;
    const TreeCall call = tree_call(timeline->tree, step->id);
    const uint64_t start_ns = MAX(call.start_ns, request->start_ns);
    return MAX(start_ns, MIN(call.end_ns, request->end_ns)) - start_ns + step->folded_ns;
}

/* They count as key steps until the other ends of their arrows have been kept. */
static void keep_long_calls(Ranking *ranking, const Timeline *timeline)
{
    FOR_EACH(StepId, id, timeline->order) {
        const LaneStep *step = timeline_step(timeline, *id);
        if (step->long_ns > 0 ||
            time_shares_is_long(timeline->shares, time_in_request_ns(timeline, step)))
            ranking->of[*id] = RANK_KEY;
    }
}

static void rank_long_steps(Ranking *ranking, const Timeline *timeline)
{
    FOR_EACH(LongStep, found, timeline->long_steps) {
        ranking->of[found->step] = RANK_LONG;
        const StepId asked = timeline_step(timeline, found->step)->asked;
        if (asked != NO_ID)
            ranking->of[asked] = MAX(ranking->of[asked], RANK_LONG_CALLER);
        int kept = 0;
        for (StepId caller = timeline_step(timeline, found->step)->caller;
             caller != NO_ID && kept < CALLERS_OF_LONG_STEP;
             caller = timeline_step(timeline, caller)->caller) {
            if (!has_name(timeline, caller) || is_interpreter_frame(timeline, caller))
                continue;
            ranking->of[caller] =
                MAX(ranking->of[caller], kept == 0 ? RANK_LONG_CALLER : RANK_LONG_FRAME);
            kept++;
        }
    }
}

/* A step must not seem to be made without its lock, so a hold stays as long as what lies in it. */
static void keep_holds_whole(Ranking *ranking, const Timeline *timeline, const ViewLane *lane)
{
    StepId next[RANKS]; /* the next event of each rank */
    for (StepRank rank = 0; rank < RANKS; rank++)
        next[rank] = NO_ID;
    for (guint i = lane->events->len; i-- > 0;) {
        StepId id = g_array_index(lane->events, StepId, i);
        const LaneStep *step = timeline_step(timeline, id);
        if (ranking->of[id] == RANKS)
            continue;
        for (StepRank rank = ranking->of[id]; step->hold != NO_ID && rank < RANKS; rank++)
            if (next[rank] <= step->held_to)
                ranking->of[id] = rank;
        next[ranking->of[id]] = id;
    }
}

static uint64_t duration_of(const Timeline *timeline, StepId id)
{
    const LaneStep *step = timeline_step(timeline, id);
    const TreeCall call = tree_call(timeline->tree, step->id);
    return call.end_ns - call.start_ns + step->folded_ns;
}

static int compare_durations(const void *left, const void *right, void *timeline)
{
    const uint64_t a = duration_of(timeline, *(const StepId *)left),
                   b = duration_of(timeline, *(const StepId *)right);
    return COMPARE(a, b);
}

static int compare_long_shares(const void *left, const void *right, void *timeline)
{
    return COMPARE(timeline_step(timeline, *(const StepId *)left)->long_ns,
                   timeline_step(timeline, *(const StepId *)right)->long_ns);
}

/* A call goes no sooner than its reply. */
static void append_from_the_middle(GArray *to, const Ranking *ranking, const Timeline *timeline)
{
    g_autoptr(GArray) keys = ARRAY_OF(StepId);
    g_autofree uint32_t *replies = g_new0(uint32_t, timeline->steps->len);
    FOR_EACH(StepId, id, timeline->order) {
        const StepId asked = timeline_step(timeline, *id)->asked;
        if (ranking->of[*id] != RANK_KEY)
            continue;
        g_array_append_val(keys, *id);
        if (asked != NO_ID && ranking->of[asked] == RANK_KEY)
            replies[asked]++;
    }
    for (guint left = keys->len; left-- > 0;) {
        guint i = left % 2 ? keys->len - 1 - left / 2 : left / 2;
        const StepId id = g_array_index(keys, StepId, i),
                     asked = timeline_step(timeline, id)->asked;
        if (replies[id] == 0)
            g_array_append_val(to, id);
        if (asked != NO_ID && replies[asked] > 0 && --replies[asked] == 0)
            g_array_append_val(to, asked);
    }
}

/* Later steps are dropped first. Key steps go from the middle, to keep the request and reply. */
static void list_drop_order(Ranking *ranking, const Timeline *timeline)
{
    for (StepRank rank = 0; rank < RANKS; rank++) {
        g_autoptr(GArray) steps = ARRAY_OF(StepId);
        if (rank == RANK_KEY)
            append_from_the_middle(steps, ranking, timeline);
        else
            for (StepId id = timeline->steps->len; id-- > 0;)
                if (ranking->of[id] == rank)
                    g_array_append_val(steps, id);
        if (rank == RANK_WATCHED || rank == RANK_LONG)
            g_array_sort_with_data(steps,
                                   rank == RANK_LONG ? compare_long_shares : compare_durations,
                                   (void *)timeline);
        g_array_append_vals(ranking->drop_order, steps->data, steps->len);
        ranking->ends[rank] = ranking->drop_order->len;
    }
}

Ranking ranking_find(const Timeline *timeline)
{
    Ranking ranking = {.of = g_new0(StepRank, timeline->steps->len),
                       .like = g_new0(StepId, timeline->steps->len),
                       .drop_order = ARRAY_OF(StepId)};
    for (StepId id = 0; id < timeline->steps->len; id++)
        ranking.of[id] = own_rank(timeline, id);
    find_repeats(&ranking, timeline);
    demote_runtime_calls(&ranking, timeline);
    if (timeline->shares) {
        demote_minor_steps(&ranking, timeline);
        demote_plain_frames(&ranking, timeline);
        keep_long_calls(&ranking, timeline);
    }
    keep_arrows_whole(&ranking, timeline);
    rank_long_steps(&ranking, timeline);
    for (LaneId lane = 0; lane < timeline->lanes->len; lane++)
        keep_holds_whole(&ranking, timeline, timeline_lane(timeline, lane));
    for (StepId id = 0; id < timeline->steps->len; id++) {
        StepId caller = timeline_step(timeline, id)->caller;
        if (ranking.of[id] == RANK_KEY && caller != NO_ID && ranking.of[caller] == RANK_INNER_FRAME)
            ranking.of[caller] = RANK_FRAME;
    }
    list_drop_order(&ranking, timeline);
    return ranking;
}

void ranking_clear(Ranking *ranking)
{
    g_free(ranking->of);
    g_free(ranking->like);
    g_array_unref(ranking->drop_order);
}

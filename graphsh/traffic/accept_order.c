/* A listener hands out connections in the order that they were made. So if some ends were opened
 * before another, all their peers were not opened after its peer. */
#include "common/order.h"
#include "graphsh/traffic/peeling_data.h"

typedef struct {
    int64_t time_ns;
    EndId id;
} TimedEnd;

/* One pass over a side, forwards or backwards in time. */
typedef struct {
    Peeling *peeling;
    bool is_backwards;
    GArray *peers;       /* TimedEnd: the other side, by when each opening began */
    uint32_t *next_free; /* by rank there: leads to the first, from it on, that is not used up */
    uint32_t reached;    /* the least that the last rank among earlier ends' peers can be */
} OrderPass;

static OpeningSpan span_of(const OrderPass *pass, EndId id)
{
    const OpeningSpan span = pass->peeling->ends[id].opening;
    return pass->is_backwards ? (OpeningSpan){-span.to_ns, -span.from_ns} : span;
}

static int compare_times(const void *left, const void *right)
{
    const TimedEnd *a = left, *b = right;
    return COMPARE(a->time_ns, b->time_ns);
}

static GArray *sort_side(const OrderPass *pass, const Side *side, bool by_beginning)
{
    GArray *sorted = ARRAY_OF(TimedEnd);
    FOR_EACH(const EndId, id, side->ends) {
        const OpeningSpan span = span_of(pass, *id);
        g_array_append_vals(sorted, &(TimedEnd){by_beginning ? span.from_ns : span.to_ns, *id}, 1);
    }
    g_array_sort(sorted, compare_times);
    return sorted;
}

/* Gives the end the earliest peer that it can have. However the peers are really shared out, the
 * last of them is no earlier than it is this way. */
static void use_up_peer(OrderPass *pass, EndId id)
{
    const Peeling *peeling = pass->peeling;
    uint32_t rank = pass->peers->len;
    FOR_EACH_PAIR(pair, peeling, id)
    if (pair_is_open(peeling, pair))
        rank = MIN(rank, peeling->ends[other_end(peeling, pair, id)].rank);
    while (pass->next_free[rank] != rank)
        rank = pass->next_free[rank] = pass->next_free[pass->next_free[rank]];
    if (rank == pass->peers->len)
        return;
    pass->next_free[rank] = rank + 1;
    pass->reached = pass->reached == NO_ID ? rank : MAX(pass->reached, rank);
}

static bool rule_out_early_peers(const OrderPass *pass, EndId id)
{
    const Peeling *peeling = pass->peeling;
    bool has_changed = false;
    FOR_EACH_PAIR(pair, peeling, id)
    {
        const EndId peer = other_end(peeling, pair, id);
        const uint32_t last = pass->reached + (peeling->ends[peer].rank == pass->reached);
        if (pair_at(peeling, pair)->is_out_of_order ||
            (last < pass->peers->len &&
             span_of(pass, peer).to_ns >= g_array_index(pass->peers, TimedEnd, last).time_ns))
            continue;
        has_changed |= pair_is_open(peeling, pair);
        pair_at(peeling, pair)->is_out_of_order = true;
    }
    return has_changed;
}

static bool run_pass(Peeling *peeling, const Side *side, bool is_backwards)
{
    OrderPass pass = {peeling, is_backwards, .reached = NO_ID};
    g_autoptr(GArray) peers = pass.peers = sort_side(&pass, side_at(peeling, side->partner), true);
    g_autofree uint32_t *next_free = pass.next_free = g_new(uint32_t, peers->len + 1);
    for (uint32_t rank = 0; rank <= peers->len; rank++)
        next_free[rank] = rank;
    for (uint32_t rank = 0; rank < peers->len; rank++)
        peeling->ends[g_array_index(peers, TimedEnd, rank).id].rank = rank;
    g_autoptr(GArray) beginning = sort_side(&pass, side, true);
    g_autoptr(GArray) ending = sort_side(&pass, side, false);
    const TimedEnd *earlier = (const TimedEnd *)ending->data;
    bool has_changed = false;
    FOR_EACH(const TimedEnd, end, beginning) {
        /* No opening ends before it begins, so this stops at that end at the latest. */
        for (; earlier->time_ns < end->time_ns; earlier++)
            if (must_have_peer(peeling, earlier->id))
                use_up_peer(&pass, earlier->id);
        if (pass.reached != NO_ID)
            has_changed |= rule_out_early_peers(&pass, end->id);
    }
    return has_changed;
}

bool accept_order_apply(Peeling *peeling)
{
    bool has_changed = false;
    FOR_EACH(const Side, side, peeling->sides)
        if (side->is_complete && side->keeps_order && side->partner != NO_ID &&
            side_at(peeling, side->partner)->keeps_order) {
            has_changed |= run_pass(peeling, side, false);
            has_changed |= run_pass(peeling, side, true);
        }
    return has_changed;
}

#include "graphsh/traffic/peeling.h"

#include "graphsh/model/bitset.h"
#include "graphsh/traffic/peeling_data.h"

enum {
    ENDS_PER_STRAY = 100, /* on a complete side, as when a client gave up */
    MOST_ROUNDS = 8,
};

static void clear_side(void *side)
{
    g_array_unref(((Side *)side)->ends);
}

Peeling *peeling_new(uint32_t ends)
{
    Peeling *peeling = g_new(Peeling, 1);
    *peeling = (Peeling){g_new(PeeledEnd, ends), ends, ARRAY_OF(PossiblePair), ARRAY_OF(Side)};
    g_array_set_clear_func(peeling->sides, clear_side);
    for (EndId id = 0; id < ends; id++)
        peeling->ends[id] = (PeeledEnd){.side = NO_ID, .latest = NO_ID, .taken = NO_ID};
    return peeling;
}

void peeling_free(Peeling *peeling)
{
    g_free(peeling->ends);
    g_array_unref(peeling->pairs);
    g_array_unref(peeling->sides);
    g_free(peeling);
}

static Side *side_of(const Peeling *peeling, EndId id)
{
    return side_at(peeling, peeling->ends[id].side);
}

uint32_t peeling_add_side(Peeling *peeling, bool keeps_order)
{
    const Side side = {ARRAY_OF(EndId), NO_ID, .is_complete = true, .keeps_order = keeps_order};
    return g_array_append_val(peeling->sides, side)->len - 1;
}

void peeling_add_end(Peeling *peeling, EndId id, uint32_t side, OpeningSpan opening)
{
    peeling->ends[id].side = side;
    peeling->ends[id].opening = (OpeningSpan){opening.from_ns, MAX(opening.from_ns, opening.to_ns)};
    g_array_append_val(side_at(peeling, side)->ends, id);
}

void peeling_excuse(Peeling *peeling, EndId id)
{
    peeling->ends[id].is_excused = true;
}

static void note_partner(Side *side, uint32_t partner)
{
    side->partner = !side->has_pairs || side->partner == partner ? partner : NO_ID;
    side->has_pairs = true;
}

uint32_t peeling_add_pair(Peeling *peeling, EndId client, EndId server, bool is_telling)
{
    FOR_EACH_PAIR(pair, peeling, client)
    if (other_end(peeling, pair, client) == server) {
        pair_at(peeling, pair)->is_telling |= is_telling;
        return pair;
    }
    PeeledEnd *ends = peeling->ends;
    const PossiblePair pair = {
        {client, server}, {ends[client].latest, ends[server].latest}, .is_telling = is_telling};
    ends[client].latest = ends[server].latest = peeling->pairs->len;
    note_partner(side_of(peeling, client), ends[server].side);
    note_partner(side_of(peeling, server), ends[client].side);
    return g_array_append_val(peeling->pairs, pair)->len - 1;
}

bool peeling_has_pair(const Peeling *peeling, EndId id)
{
    return peeling->ends[id].latest != NO_ID;
}

static void take_last_pair(Peeling *peeling, EndId id, GArray *queue)
{
    PeeledEnd *ends = peeling->ends;
    uint32_t last = NO_ID;
    FOR_EACH_PAIR(pair, peeling, id)
    if (pair_is_open(peeling, pair))
        last = pair;
    g_assert(last != NO_ID);
    const EndId peer = other_end(peeling, last, id);
    if (!must_have_peer(peeling, id) &&
        !(pair_at(peeling, last)->is_telling && ends[peer].left == 1))
        return;
    FOR_EACH_PAIR(pair, peeling, peer)
    {
        const EndId rival = other_end(peeling, pair, peer);
        if (pair_is_open(peeling, pair) && --ends[rival].left == 1)
            g_array_append_val(queue, rival);
    }
    ends[id].taken = ends[peer].taken = last;
}

static void take_nothing(Peeling *peeling)
{
    for (EndId id = 0; id < peeling->end_count; id++)
        peeling->ends[id].taken = NO_ID;
}

/* Begins again from the pairs that are not out of order. */
static void peel(Peeling *peeling)
{
    take_nothing(peeling);
    g_autoptr(GArray) queue = ARRAY_OF(EndId);
    for (EndId id = 0; id < peeling->end_count; id++) {
        PeeledEnd *end = &peeling->ends[id];
        end->left = 0;
        FOR_EACH_PAIR(pair, peeling, id)
        end->left += pair_is_open(peeling, pair);
        if (end->left == 1)
            g_array_append_val(queue, id);
    }
    for (guint i = 0; i < queue->len; i++) {
        const EndId id = g_array_index(queue, EndId, i);
        if (peeling->ends[id].taken == NO_ID && peeling->ends[id].left == 1)
            take_last_pair(peeling, id, queue);
    }
}

/* Adds the ends that open pairs connect to those that are listed. */
static void spread(const Peeling *peeling, GArray *members, Bitset *seen)
{
    FOR_EACH(const EndId, id, members)
        bitset_add(seen, *id);
    for (guint i = 0; i < members->len; i++) {
        const EndId id = g_array_index(members, EndId, i);
        FOR_EACH_PAIR(pair, peeling, id)
        {
            const EndId other = other_end(peeling, pair, id);
            if (!pair_is_open(peeling, pair) || bitset_has(seen, other))
                continue;
            bitset_add(seen, other);
            g_array_append_val(members, other);
        }
    }
}

static bool is_server(const Peeling *peeling, EndId id)
{
    const uint32_t pair = peeling->ends[id].latest;
    return pair != NO_ID && pair_at(peeling, pair)->ends[1] == id;
}

/* Among connected ends, those that must have a peer cannot outnumber the ends of the other kind.
 * Those beyond that number are strays. */
static void add_strays(const Peeling *peeling, const GArray *members, GArray *strays)
{
    int64_t spare[2] = {0};
    FOR_EACH(const EndId, id, members)
        spare[!is_server(peeling, *id)]++;
    FOR_EACH(const EndId, id, members)
        if (must_have_peer(peeling, *id) && spare[is_server(peeling, *id)]-- <= 0)
            g_array_append_vals(strays, id, 1);
}

static GArray *find_strays(const Peeling *peeling)
{
    GArray *strays = ARRAY_OF(EndId);
    g_autoptr(Bitset) seen = bitset_new(peeling->end_count);
    g_autoptr(GArray) members = ARRAY_OF(EndId);
    for (EndId id = 0; id < peeling->end_count; id++) {
        if (!must_have_peer(peeling, id) || bitset_has(seen, id))
            continue;
        g_array_append_val(g_array_set_size(members, 0), id);
        spread(peeling, members, seen);
        add_strays(peeling, members, strays);
    }
    return strays;
}

/* Returns whether any side has turned out not to be complete. */
static bool judge_sides(Peeling *peeling)
{
    g_autoptr(GArray) strays = find_strays(peeling);
    FOR_EACH(const EndId, id, strays)
        side_of(peeling, *id)->strays++;
    bool has_changed = false;
    FOR_EACH(Side, side, peeling->sides) {
        if (side->strays > side->ends->len / ENDS_PER_STRAY) {
            side->is_complete = false;
            has_changed = true;
        }
        side->strays = 0;
    }
    return has_changed;
}

/* A stray shows that something may be wrongly forced among the ends that pairs connect it to. */
static void excuse_around_strays(Peeling *peeling)
{
    g_autoptr(GArray) around = find_strays(peeling);
    take_nothing(peeling);
    g_autoptr(Bitset) seen = bitset_new(peeling->end_count);
    spread(peeling, around, seen);
    FOR_EACH(const EndId, id, around)
        peeling_excuse(peeling, *id);
}

/* A network or a proxy may reorder connections. If the order leaves a single stray, this takes it
 * back, gives it up for that stray's side, and returns false. */
static bool peel_in_order(Peeling *peeling)
{
    peel(peeling);
    for (int round = 0; round < MOST_ROUNDS && accept_order_apply(peeling); round++)
        peel(peeling);
    g_autoptr(GArray) strays = find_strays(peeling);
    if (strays->len == 0)
        return true;
    FOR_EACH(const EndId, id, strays)
        side_of(peeling, *id)->keeps_order = false;
    FOR_EACH(PossiblePair, pair, peeling->pairs)
        pair->is_out_of_order = false;
    peel(peeling);
    return false;
}

void peeling_choose(Peeling *peeling, TakePair *take, void *data)
{
    /* Nothing is taken at first, so that one side's wrong choices do not discredit another. */
    judge_sides(peeling);
    peel(peeling);
    for (int round = 0; round < MOST_ROUNDS && judge_sides(peeling); round++)
        peel(peeling);
    excuse_around_strays(peeling);
    for (int round = 0; round < MOST_ROUNDS && !peel_in_order(peeling); round++)
        continue;
    for (uint32_t pair = 0; pair < peeling->pairs->len; pair++) {
        const EndId *ends = pair_at(peeling, pair)->ends;
        if (peeling->ends[ends[0]].taken == pair)
            take(data, pair, ends[0], ends[1]);
    }
}

#include "graphsh/traffic/peeling.h"

#include "graphsh/model/bitset.h"

enum {
    ENDS_PER_STRAY = 100, /* on a complete side, as when a client gave up */
    MOST_ROUNDS = 8,
};

/* Arrays of two are for its client and its server. */
typedef struct {
    EndId ends[2];
    uint32_t earlier[2]; /* pair of the same end, or NO_ID */
    bool is_telling;
} PossiblePair;

typedef struct {
    uint32_t side;   /* NO_ID unless it was added */
    uint32_t latest; /* pair, or NO_ID */
    uint32_t pairs;
    bool is_excused;
    uint32_t left;  /* of its pairs, in this round */
    uint32_t taken; /* pair, or NO_ID */
} PeeledEnd;

typedef struct {
    bool is_complete;
    uint32_t ends, strays;
} Side;

struct Peeling {
    PeeledEnd *ends;
    uint32_t end_count;
    GArray *pairs, *sides;
};

Peeling *peeling_new(uint32_t ends)
{
    Peeling *peeling = g_new(Peeling, 1);
    *peeling = (Peeling){g_new(PeeledEnd, ends), ends, ARRAY_OF(PossiblePair), ARRAY_OF(Side)};
    for (EndId id = 0; id < ends; id++)
        peeling->ends[id] = (PeeledEnd){.side = NO_ID, .latest = NO_ID};
    return peeling;
}

void peeling_free(Peeling *peeling)
{
    g_free(peeling->ends);
    g_array_unref(peeling->pairs);
    g_array_unref(peeling->sides);
    g_free(peeling);
}

static PossiblePair *pair_at(const Peeling *peeling, uint32_t number)
{
    return &g_array_index(peeling->pairs, PossiblePair, number);
}

static Side *side_of(const Peeling *peeling, EndId id)
{
    return &g_array_index(peeling->sides, Side, peeling->ends[id].side);
}

static EndId other_end(const Peeling *peeling, uint32_t pair, EndId id)
{
    const EndId *ends = pair_at(peeling, pair)->ends;
    return ends[ends[0] == id];
}

#define FOR_EACH_PAIR(pair, peeling, id)                              \
    for (uint32_t pair = (peeling)->ends[id].latest; (pair) != NO_ID; \
         (pair) = pair_at(peeling, pair)->earlier[pair_at(peeling, pair)->ends[1] == (id)])

uint32_t peeling_add_side(Peeling *peeling)
{
    return g_array_append_vals(peeling->sides, &(Side){.is_complete = true}, 1)->len - 1;
}

void peeling_add_end(Peeling *peeling, EndId id, uint32_t side)
{
    peeling->ends[id].side = side;
}

void peeling_excuse(Peeling *peeling, EndId id)
{
    peeling->ends[id].is_excused = true;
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
        {client, server}, {ends[client].latest, ends[server].latest}, is_telling};
    ends[client].latest = ends[server].latest = peeling->pairs->len;
    ends[client].pairs++;
    ends[server].pairs++;
    return g_array_append_val(peeling->pairs, pair)->len - 1;
}

bool peeling_has_pair(const Peeling *peeling, EndId id)
{
    return peeling->ends[id].pairs > 0;
}

static bool must_have_peer(const Peeling *peeling, EndId id)
{
    const PeeledEnd *end = &peeling->ends[id];
    return end->side != NO_ID && !end->is_excused && side_of(peeling, id)->is_complete;
}

static void take_last_pair(Peeling *peeling, EndId id, GArray *queue)
{
    PeeledEnd *ends = peeling->ends;
    uint32_t last = NO_ID;
    FOR_EACH_PAIR(pair, peeling, id)
    if (ends[other_end(peeling, pair, id)].taken == NO_ID)
        last = pair;
    const EndId peer = other_end(peeling, last, id);
    if (!must_have_peer(peeling, id) &&
        !(pair_at(peeling, last)->is_telling && ends[peer].left == 1))
        return;
    ends[id].taken = ends[peer].taken = last;
    FOR_EACH_PAIR(pair, peeling, peer)
    {
        const EndId rival = other_end(peeling, pair, peer);
        if (--ends[rival].left == 1)
            g_array_append_val(queue, rival);
    }
}

static void peel(Peeling *peeling)
{
    g_autoptr(GArray) queue = ARRAY_OF(EndId);
    for (EndId id = 0; id < peeling->end_count; id++) {
        PeeledEnd *end = &peeling->ends[id];
        end->left = end->pairs;
        end->taken = NO_ID;
        if (end->left == 1)
            g_array_append_val(queue, id);
    }
    for (guint i = 0; i < queue->len; i++) {
        const EndId id = g_array_index(queue, EndId, i);
        if (peeling->ends[id].taken == NO_ID && peeling->ends[id].left == 1)
            take_last_pair(peeling, id, queue);
    }
}

/* Lists the ends that are still open and that open pairs connect to the first, which is listed. */
static void spread(const Peeling *peeling, GArray *members, Bitset *seen)
{
    for (guint i = 0; i < members->len; i++) {
        const EndId id = g_array_index(members, EndId, i);
        FOR_EACH_PAIR(pair, peeling, id)
        {
            const EndId other = other_end(peeling, pair, id);
            if (peeling->ends[other].taken != NO_ID || bitset_has(seen, other))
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
 * Those beyond that number are strays. They are listed in `strays` and counted on their sides. */
static void count_strays(Peeling *peeling, const GArray *members, GArray *strays)
{
    uint32_t spare[2] = {0};
    FOR_EACH(const EndId, id, members)
        spare[!is_server(peeling, *id)]++;
    FOR_EACH(const EndId, id, members) {
        if (!must_have_peer(peeling, *id))
            continue;
        if (spare[is_server(peeling, *id)] > 0) {
            spare[is_server(peeling, *id)]--;
        } else {
            side_of(peeling, *id)->strays++;
            g_array_append_vals(strays, id, 1);
        }
    }
}

static void find_strays(Peeling *peeling, GArray *strays)
{
    g_autoptr(Bitset) seen = bitset_new(peeling->end_count);
    g_autoptr(GArray) members = ARRAY_OF(EndId);
    for (EndId id = 0; id < peeling->end_count; id++) {
        if (peeling->ends[id].side == NO_ID || peeling->ends[id].taken != NO_ID ||
            bitset_has(seen, id))
            continue;
        bitset_add(seen, id);
        g_array_append_val(g_array_set_size(members, 0), id);
        spread(peeling, members, seen);
        count_strays(peeling, members, strays);
    }
}

/* Returns whether any side has turned out not to be complete. */
static bool judge_sides(Peeling *peeling, GArray *strays)
{
    FOR_EACH(Side, side, peeling->sides)
        side->ends = side->strays = 0;
    for (EndId id = 0; id < peeling->end_count; id++)
        if (must_have_peer(peeling, id))
            side_of(peeling, id)->ends++;
    find_strays(peeling, g_array_set_size(strays, 0));
    bool has_changed = false;
    FOR_EACH(Side, side, peeling->sides)
        if (side->strays > side->ends / ENDS_PER_STRAY) {
            side->is_complete = false;
            has_changed = true;
        }
    return has_changed;
}

/* A stray shows that something was wrongly forced among the ends that pairs connect it to. */
static void give_up_around(Peeling *peeling, GArray *strays)
{
    for (EndId id = 0; id < peeling->end_count; id++)
        peeling->ends[id].taken = NO_ID;
    g_autoptr(Bitset) seen = bitset_new(peeling->end_count);
    spread(peeling, strays, seen);
    FOR_EACH(const EndId, id, strays)
        peeling_excuse(peeling, *id);
}

void peeling_choose(Peeling *peeling, TakePair *take, void *data)
{
    g_autoptr(GArray) strays = ARRAY_OF(EndId);
    /* The first round peels nothing, so that one side's wrong choices do not discredit another. */
    for (EndId id = 0; id < peeling->end_count; id++)
        peeling->ends[id].taken = NO_ID;
    judge_sides(peeling, strays);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        peel(peeling);
        if (!judge_sides(peeling, strays))
            break;
    }
    give_up_around(peeling, strays);
    peel(peeling);
    for (uint32_t pair = 0; pair < peeling->pairs->len; pair++) {
        const EndId *ends = pair_at(peeling, pair)->ends;
        if (peeling->ends[ends[0]].taken == pair)
            take(data, pair, ends[0], ends[1]);
    }
}

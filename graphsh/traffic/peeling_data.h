/* What the steps of a peeling share. */
#pragma once

#include "graphsh/traffic/transcripts.h"

typedef struct Peeling Peeling;

/* Arrays of two are for its client and its server. */
typedef struct {
    EndId ends[2];
    uint32_t earlier[2]; /* pair of the same end, or NO_ID */
    bool is_telling;
    bool is_out_of_order;
} PossiblePair;

typedef struct {
    uint32_t side;   /* NO_ID unless it was added */
    uint32_t latest; /* pair, or NO_ID */
    OpeningSpan opening;
    bool is_excused;
    uint32_t left;  /* of its pairs, in this round */
    uint32_t taken; /* pair, or NO_ID */
    uint32_t rank;  /* on its side, while the order is being applied */
} PeeledEnd;

typedef struct {
    GArray *ends;     /* EndId */
    uint32_t partner; /* the side that all its pairs lead to, or NO_ID */
    bool has_pairs;
    bool is_complete;
    bool keeps_order;
    uint32_t strays;
} Side;

struct Peeling {
    PeeledEnd *ends;
    uint32_t end_count;
    GArray *pairs, *sides;
};

static inline PossiblePair *pair_at(const Peeling *peeling, uint32_t number)
{
    return &g_array_index(peeling->pairs, PossiblePair, number);
}

static inline Side *side_at(const Peeling *peeling, uint32_t number)
{
    return &g_array_index(peeling->sides, Side, number);
}

static inline EndId other_end(const Peeling *peeling, uint32_t pair, EndId id)
{
    const EndId *ends = pair_at(peeling, pair)->ends;
    return ends[ends[0] == id];
}

static inline bool must_have_peer(const Peeling *peeling, EndId id)
{
    const PeeledEnd *end = &peeling->ends[id];
    return end->side != NO_ID && !end->is_excused && side_at(peeling, end->side)->is_complete;
}

/* Whether it is taken, or may yet be. */
static inline bool pair_is_open(const Peeling *peeling, uint32_t number)
{
    const PossiblePair *pair = pair_at(peeling, number);
    const uint32_t taken = peeling->ends[pair->ends[0]].taken;
    return taken == number || (taken == NO_ID && peeling->ends[pair->ends[1]].taken == NO_ID &&
                               !pair->is_out_of_order);
}

// NOLINTBEGIN(bugprone-macro-parentheses): a declared name cannot be put in parentheses
#define FOR_EACH_PAIR(pair, peeling, id)                            \
    for (uint32_t pair = (peeling)->ends[id].latest; pair != NO_ID; \
         pair = pair_at(peeling, pair)->earlier[pair_at(peeling, pair)->ends[1] == (id)])
// NOLINTEND(bugprone-macro-parentheses)

/* Marks the open pairs that would have connections accepted in another order than they were made.
 * Returns whether there were any. */
bool accept_order_apply(Peeling *peeling);

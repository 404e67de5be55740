/* Tests whether a group of clients leads to a group of servers, and finds how their clocks differ.
 * Each pair of ends that fits votes for the offsets at which it does. The true pairs agree on one,
 * and the best of the other offsets shows how many votes chance gives. */
#pragma once

#include "graphsh/traffic/end_groups.h"

/* Evidence is counted in bits, roughly: each halves the odds that it came by chance. */
enum { BITS_PER_AGREEMENT = 2, BITS_OF_PORT = 14, CONVINCING_BITS = 16 };

/* A group of clients, and a group of servers that their connections may lead to. */
typedef struct {
    EndGroup *clients, *servers;
    bool is_named;      /* the address that was dialled, or the user's map, names those servers */
    OffsetRange offset; /* of the servers' clock, once it is found */
    int64_t time_ns;    /* at which that holds, by the clients' clock */
} GroupLink;

typedef enum {
    VOTE_UNRELATED,
    VOTE_UNDECIDED, /* the ends fit each other, but no better at one offset than at others */
    VOTE_LINKED,
} VoteResult;

static inline bool group_link_has_one_clock(const GroupLink *link)
{
    return link->clients->first->host == link->servers->first->host;
}

/* Both groups have been read. `rivals` is how many ends of servers there are in all. Adds the
 * number of fits that it tried to `*tried`, which is below a constant. */
VoteResult offset_vote(const Traffic *traffic, GroupLink *link, AnchorIndex index, uint32_t rivals,
                       uint64_t *tried);

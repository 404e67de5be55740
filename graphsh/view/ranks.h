/* Ranks the steps of a timeline by importance, for a page that has no room for all. */
#pragma once

#include "graphsh/view/timeline.h"

/* In the order in which they are left out. */
typedef enum {
    /* A brief hold or a signal by an allocator, interpreter or runtime. A request's page never has
     * these, nor an interpreter's functions, nor the brief steps that tell least. */
    RANK_NOISE,
    RANK_LOCK_AGAIN,  /* a hold with no step in it, of a lock that its lane has taken before */
    RANK_AGAIN,       /* like an earlier step, as are the other ends of its arrows */
    RANK_PLAIN_FRAME, /* on a request's page, one without a name or that was entered alike before */
    RANK_MINOR_CALL,  /* one that moved no bytes and has no arrow */
    RANK_INNER_FRAME, /* in its caller's library, and not the caller of a key step */
    RANK_LOCK,
    RANK_WATCHED, /* one of many functions that are watched; the briefest goes first */
    RANK_FRAME,
    RANK_LONG_FRAME, /* one of the nearest callers of a long step */
    RANK_KEY,
    RANK_LONG_CALLER, /* the very nearest */
    RANK_LONG,        /* it has a long share of a request's latency; the briefest goes first */
    RANKS
} StepRank;

typedef struct {
    StepRank *of;         /* by step; RANKS for one that is never left out on its own */
    StepId *like;         /* by step, the earlier one that it repeats, or NO_ID */
    GArray *drop_order;   /* StepId, in the order in which they are left out */
    uint32_t ends[RANKS]; /* of each rank's part of `drop_order` */
} Ranking;

Ranking ranking_find(const Timeline *timeline);
void ranking_clear(Ranking *ranking);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Ranking, ranking_clear)

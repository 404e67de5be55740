/* Some TCP ends, in groups that translation treats alike: a
 * network's connections to one address, and those that one address accepted from one interface. */
#pragma once

#include "graphsh/model/bitset.h"
#include "graphsh/traffic/transcripts.h"

typedef enum { BY_PORT, BY_TIME, INDEX_COUNT } AnchorIndex;

/* Some anchors in order of time. */
typedef struct {
    const Anchor *all;
    uint32_t count;
} AnchorRun;

typedef struct {
    uint32_t number;
    bool is_client;
    const EndState *first;  /* stands for the host, network and addresses of all */
    GArray *ends;           /* EndId */
    int64_t from_ns, to_ns; /* when all its traces were being recorded */
    uint64_t transfers, bytes;

    /* NULL until the group is read. Ends that moved nothing are left out. */
    GArray *transcripts; /* in the order of their opening */
    bool are_all_whole;
    GArray *anchors[INDEX_COUNT][2]; /* openings, and turns */
    GHashTable *turn_sizes;
} EndGroup;

typedef bool EndFilter(const Traffic *traffic, const EndState *state);

typedef struct {
    const Traffic *traffic;
    Bitset *members;
    GPtrArray *clients, *servers; /* EndGroup */
    uint32_t *transfers, *bounds; /* those of end e are from bounds[e] up to bounds[e + 1] */
} EndGroups;

EndGroups end_groups_new(const Traffic *traffic, EndFilter *is_wanted);
void end_groups_clear(EndGroups *groups);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(EndGroups, end_groups_clear)

/* Sets each group's counts of transfers and bytes. This and the next do their work only once. */
void end_groups_count_transfers(EndGroups *groups);
void end_group_read(EndGroups *groups, EndGroup *group);

/* The group's anchors that may be aligned with one of the other side: with BY_PORT, only those
 * whose client has the same port. */
AnchorRun end_group_find_anchors(EndGroup *group, const Anchor *own, AnchorIndex index);
/* The first at or after that time. */
uint32_t anchor_run_find(AnchorRun run, int64_t time_ns);

/* Whether some call and its reply have the same sizes in both. It takes constant time. */
bool end_groups_share_sizes(EndGroup *a, EndGroup *b);

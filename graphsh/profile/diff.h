/* Two graphs side by side, which may be of different inputs. Paths are matched by their
 * functions' names alone, so addresses, threads, pids and source lines play no part. */
#pragma once

#include "graphsh/profile/path_table.h"
#include "graphsh/profile/weights.h"

enum { DIFF_BEFORE, DIFF_AFTER, DIFF_SIDES };

typedef enum { DIFF_PER_RUN, DIFF_PER_REQUEST, DIFF_PER_TOTAL } DiffScale;

typedef struct {
    const Graph *graph;
    const Weights *weights;
    uint32_t requests; /* above 0, for DIFF_PER_REQUEST */
} DiffSide;

typedef struct {
    PathId caller;    /* below its own id, or NO_ID */
    uint32_t name;    /* index of a DiffName */
    uint32_t weights; /* index in `selves`. Most paths have no weight of their own, and share 0. */
} DiffPath;

enum { DIFF_IN_BEFORE = 1 << DIFF_BEFORE, DIFF_IN_AFTER = 1 << DIFF_AFTER };

/* The rest of a path. In a DiffPath, this byte would take four. */
typedef struct {
    uint8_t sides : 2;  /* DIFF_IN_ bits */
    bool is_direct : 1; /* some call of it had no link or hidden invocation above */
    /* Set by diff_show(). */
    bool is_shown : 1, calls_shown : 1;
    uint8_t ways : 2; /* how many of its callees are shown, or lead to one that is; at most 2 */
} DiffMarks;

typedef struct {
    const char *name, *brief;
} DiffName;

typedef struct {
    DiffSide sides[DIFF_SIDES];
    DiffScale scale;
    uint64_t totals[DIFF_SIDES];
    DiffPath *paths;  /* in order of first invocation */
    DiffMarks *marks; /* by path */
    uint32_t count;
    GArray *selves;  /* of uint64_t[DIFF_SIDES] */
    GArray *names;   /* of DiffName */
    GArray *changes; /* of PathId: those whose self weight differs, the largest change first */
    uint32_t shown;  /* how many of those */
    uint32_t root_ways;
    /* Names of the modules that were built anew. Their addresses cannot be compared, so their
     * functions without symbols are all MODULE::??. */
    GPtrArray *rebuilt;
    GStringChunk *strings;
} Diff;

/* What the sides point to outlives it. */
Diff *diff_new(const DiffSide *before, const DiffSide *after, DiffScale scale);
void diff_free(Diff *diff);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diff, diff_free)

static inline DiffPath *diff_path(const Diff *diff, PathId id)
{
    return &diff->paths[id];
}

static inline uint64_t *diff_self(const Diff *diff, PathId id)
{
    return (uint64_t *)diff->selves->data + (size_t)diff->paths[id].weights * DIFF_SIDES;
}

static inline const DiffName *diff_name(const Diff *diff, PathId id)
{
    return &g_array_index(diff->names, DiffName, diff_path(diff, id)->name);
}

/* One side's weight as it is compared: itself, for each request, or in percent of the total. */
double diff_scaled(const Diff *diff, int side, uint64_t weight);
/* A path's weight after, minus its weight before. */
double diff_change(const Diff *diff, const uint64_t weights[DIFF_SIDES]);
/* A scaled weight or, with its sign, a change. The caller frees it. */
char *diff_format(const Diff *diff, double value, bool with_sign);

/* How many changes are not tiny beside the largest, as those of start-up are in figures per
 * request. */
uint32_t diff_count_notable(const Diff *diff);
/* Marks the largest changes as shown, at most `limit`. */
void diff_show(Diff *diff, uint32_t limit);
/* Whether a path's function is needed to tell a shown path from the others: it is shown, calls one
 * that is, is where the paths diverge, or is the outermost that one side lacks. */
bool diff_is_landmark(const Diff *diff, PathId id);

/* How a call tree is stored. For tree.c and builder.c alone. */
#pragma once

#include "graphsh/model/tree.h"

/* Set in an invocation's site if it is a boundary, or the innermost frame of a sample. */
#define SITE_BOUNDARY_BIT (UINT32_C(1) << 31)
#define SITE_SAMPLED_BIT (UINT32_C(1) << 30)

/* A sample that was the first evidence of its innermost invocation. */
typedef struct {
    InvocationId innermost;
    uint64_t time_ns; /* since its trace began */
} Sighting;

struct CallTree {
    TreeSummary summary;
    SampleUnit unit; /* set along with `weights` */

    GArray *sightings; /* Sighting, ascending */
    /* By invocation: 16 bytes each, and 8 more once a sample has weight. */
    InvocationId *parents;
    uint32_t *sites;
    TreeThreadId *threads;
    CallId *calls;
    uint64_t *weights; /* or NULL */

    GArray *function_table; /* of TreeFunction */
    GArray *site_table;     /* of TreeSite */
    GArray *thread_table;   /* of TreeThread */
    GArray *mark_table;     /* of TreeMark */
    GStringChunk *strings;
    GPtrArray *traces;
};

CallTree *tree_new(void);

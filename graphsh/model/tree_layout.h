/* How a call tree is stored. For tree.c, stacks.c and the builder alone. */
#pragma once

#include "graphsh/model/tree.h"

/* A sample that was the first evidence of its innermost invocation. */
typedef struct {
    InvocationId innermost;
    uint64_t time_ns; /* since its trace began */
} Sighting;

struct CallTree {
    TreeColumns columns; /* first, for tree_columns() */
    TreeSummary summary;
    SampleUnit unit; /* set along with `weights` */

    GArray *sightings;      /* Sighting, ascending */
    GArray *function_table; /* of TreeFunction */
    GArray *thread_table;   /* of TreeThread */
    GArray *mark_table;     /* of TreeMark */
    GStringChunk *strings;
    GPtrArray *traces;
};

CallTree *tree_new(void);

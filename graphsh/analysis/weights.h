/* What invocations weigh: the one meaning of --by, for every command. A metric is one row of the
 * table in weights.c.
 *
 * Only what was recorded has weight: a call at a boundary or breakpoint, or a sample. A frame that
 * was merely seen on their stacks weighs nothing by itself.
 *
 * In a graph, a member's self weight is its own and that of the hidden invocations of which it is
 * the nearest member above, by the rule for callers. So `abstract` moves weight up and loses none,
 * unless no member is left above. What is neither member nor hidden counts for nothing, and nor do
 * the hidden invocations under it. */
#pragma once

#include "graphsh/model/graph.h"

/* For a command's row: .options = {WEIGHTS_OPTION} */
#define WEIGHTS_OPTION   \
    {                    \
        "--by", "METRIC" \
    }

typedef struct Weights Weights;

/* `by` names a metric, in any letter case: count, samples, cpu, both (cpu and wait), wait,
 * contention, bytes or allocated. NULL means cpu or other samples where there are any, and else
 * count. Fails for an unknown one, and for one that the input cannot supply. The tree outlives the
 * result. */
Weights *weights_new(const CallTree *tree, const char *by, GError **error);
void weights_free(Weights *weights);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Weights, weights_free)

/* The metrics, and then NULL. */
const char *weights_metric_name(size_t index);

const char *weights_name(const Weights *weights); /* as --by has it */
/* For people: as a rule the name or, for samples, what they measure, as in "cycles". */
const char *weights_title(const Weights *weights);
SampleUnit weights_unit(const Weights *weights); /* {"wait", "nanoseconds"} */
/* A value for people: "1204", "12.3 ms", "4.50 MB". The caller frees it. */
char *weights_format(const Weights *weights, uint64_t value);

/* One invocation's own weight, whatever the graph. */
uint64_t weights_of(const Weights *weights, InvocationId id);

/* Self weights by invocation, 0 for all but members. The caller frees the array. */
uint64_t *weights_self(const Weights *weights, const Graph *graph);
/* The invocations whose weight a graph holds: its members, and the hidden ones under them. */
Bitset *weights_counted(const Graph *graph);

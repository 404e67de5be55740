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

#include "graphsh/model/durations.h"
#include "graphsh/model/graph.h"
#include "graphsh/profile/prices.h"
#include "graphsh/profile/waiting.h"

/* For a command's row: .options = {WEIGHTS_OPTION} */
#define WEIGHTS_OPTION   \
    {                    \
        "--by", "METRIC" \
    }

typedef struct Weights Weights;

/* `by` names a metric, in any letter case. NULL means cpu or other samples where there are any,
 * and else count. Fails for an unknown one, and for one that the input cannot supply. `prices` are
 * for cost, and may be NULL. The tree outlives the result. */
Weights *weights_new(const CallTree *tree, const char *by, Prices *prices, GError **error);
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
/* The Group bits of which a trace must have watched one, or 0. */
uint32_t weights_groups(const Weights *weights);
bool weights_has_samples(const Weights *weights);           /* whether it sums them */
const Durations *weights_durations(const Weights *weights); /* NULL for any metric but time */

/* Costs are weighed in steps of 10^exponent of the model's unit, which differ from tree to tree. */
const char *weights_cost_unit(const Weights *weights); /* NULL for any other metric */
int weights_exponent(const Weights *weights);          /* 0 for any other */
/* A value as programs get it: a cost in the model's own unit, and any other unchanged. */
double weights_amount(const Weights *weights, double value);
char *weights_format_cost(const Weights *weights, double value); /* of a fraction too */
/* Before either weighs anything, makes their values comparable. */
void weights_share_step(Weights *one, Weights *other);

/* One invocation's own weight, whatever the graph. */
uint64_t weights_of(const Weights *weights, InvocationId id);
/* For wait and contention, only what lies in the window. */
uint64_t weights_of_within(const Weights *weights, InvocationId id, TimeWindow window);

/* Most calls are uniform: a metric weighs them all alike, as 1 for count and else as 0. A pass over
 * a whole graph saves most of its time by not asking weights_of() about them. */
typedef struct {
    uint64_t roles; /* a bit for each Role whose calls are uniform, unless timed or sampled */
    uint64_t weight;
} UniformCalls;

UniformCalls weights_uniform_calls(const Weights *weights);

static inline bool is_uniform_call(uint64_t roles, const CallTree *tree, InvocationId id)
{
    return tree_is_boundary(tree, id) && !tree_is_timed(tree, id) && !tree_is_sampled(tree, id) &&
           roles >> tree_role_of(tree, id) & 1;
}

/* The same as weights_of(), given the metric's uniform calls. */
static inline uint64_t weights_of_quickly(const Weights *weights, UniformCalls uniform,
                                          const CallTree *tree, InvocationId id)
{
    if (!tree_ends_stack(tree, id))
        return 0;
    return is_uniform_call(uniform.roles, tree, id) ? uniform.weight : weights_of(weights, id);
}

/* Weight does not flow up a link to a call that can block, such as a message's read: that call's
 * time and bytes are its own callers', not the sender's. Every sum is over the graph without such
 * links, which this returns. It returns NULL if there are none, to save the copy. */
Graph *weights_cut_links(const Graph *graph);
/* A copy with only the calls that may have weight, and what is above them. Returns NULL if that is
 * not known to be much less. */
Graph *weights_drop_weightless(const Weights *weights, const Graph *graph);
/* As forest_find_callers(), without those links. */
InvocationId *weights_find_callers(const Graph *graph);

/* Self weights by invocation, 0 for all but members. The caller frees the array. */
uint64_t *weights_self(const Weights *weights, const Graph *graph);
/* The invocations whose weight a graph holds: its members, and the hidden ones under them. */
Bitset *weights_counted(const Graph *graph);

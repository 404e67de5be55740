/* Views that merge invocations into nodes, and the calls between them into arrows. */
#pragma once

#include "graphsh/profile/weights.h"
#include "graphsh/view/picture.h"

enum { NETWORK_KEPT = 3 };

/* Of some invocations. The total has all that lies under them, and under recursion only once. */
typedef struct {
    const Weights *weights; /* NULL if the view shows none */
    uint64_t self, total;
    uint32_t open; /* while they are summed: how many of them are under way */
} NetworkWeight;

/* All the invocations of one function that one node made in another, by one kind of edge. */
typedef struct {
    uint32_t from, to; /* nodes; a root comes from NO_ID */
    TreeFunctionId function;
    uint32_t edge; /* EdgeFlags */
    uint32_t count;
    MarkCounts marks;
    TreeSiteId site;                /* of the first */
    uint32_t numbers[NETWORK_KEPT]; /* the first few's places in the graph's sequence, from 1 */
    NetworkWeight weight;
} NetworkCall;

typedef struct {
    InvocationId first;
    TreeFunctionId function; /* of that */
    uint32_t invocations;
    TreeThreadId threads[NETWORK_KEPT]; /* the first few */
    uint32_t thread_count;              /* NETWORK_KEPT + 1 stands for any more */
    NetworkWeight weight;
} NetworkNode;

typedef struct {
    const char *things; /* what the nodes are, in the plural */
    /* Invocations with equal keys are one node. */
    uint64_t (*key_of)(const CallTree *tree, InvocationId id, const void *data);
    /* Both get NetworkCalls in order of first occurrence: the node's roots, or an arrow's calls. */
    BoxId (*draw_node)(Picture *picture, const CallTree *tree, const NetworkNode *node,
                       const GPtrArray *roots);
    void (*draw_arrow)(Picture *picture, const CallTree *tree, PictureArrow arrow,
                       const GPtrArray *calls);
} NetworkStyle;

/* These add nothing for what weighs nothing. */
void network_add_node_weight(const NetworkNode *node, GPtrArray *lines);
void network_add_call_weight(const NetworkCall *call, GString *line);

/* `weights` may be NULL. `data` is for key_of. */
void network_draw(Picture *picture, const Graph *graph, const Weights *weights,
                  const NetworkStyle *style, const void *data);

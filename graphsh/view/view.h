/* A view turns a graph into the boxes and arrows that heddle-viz draws (doc/pictures.md). Each
 * takes time linear in the graph, and bounds the number of its boxes. */
#pragma once

#include "graphsh/causes/causes.h"
#include "graphsh/locks/holds.h"
#include "graphsh/profile/weights.h"
#include "graphsh/view/picture.h"

/* What calls act on. It costs a pass over the whole trace, so only a view that asks gets it. */
typedef struct {
    const Objects *objects;
    const Holds *holds;
    const Channels *channels;
    const Causes *causes;
    const Weights *weights; /* of --by, or NULL */
} ViewFacts;

typedef struct {
    const char *name;
    const char *layout; /* heddle-viz's */
    /* It has one of these. */
    void (*draw)(Picture *picture, const Graph *graph);
    void (*draw_weighed)(Picture *picture, const Graph *graph, const Weights *weights);
    void (*draw_with_facts)(Picture *picture, const Graph *graph, const ViewFacts *facts);
} View;

/* Ignores letter case. The error lists the views. */
const View *view_find(const char *name, GError **error);

/* The view's JSON. Its "left_out", if it has one, is a sentence on what did not fit. */
json_t *view_build(const View *view, const Graph *graph, const ViewFacts *facts, const char *title);
/* The same for the tree view of a graph's boxes. */
json_t *view_build_compacted(const Graph *graph, const Weights *weights, const char *title);

void view_draw_tree(Picture *picture, const Graph *graph);
void view_draw_classes(Picture *picture, const Graph *graph, const Weights *weights);
void view_draw_calls(Picture *picture, const Graph *graph, const Weights *weights);
void view_draw_sequence(Picture *picture, const Graph *graph, const ViewFacts *facts);
void view_draw_topology(Picture *picture, const Graph *graph, const ViewFacts *facts);

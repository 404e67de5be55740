/* A view turns a graph into the boxes and arrows that heddle-viz draws (doc/reference/pictures.md).
 * Each takes time linear in the graph, and bounds the number of its boxes. */
#pragma once

#include "graphsh/model/context.h"
#include "graphsh/profile/weights.h"
#include "graphsh/requests/request.h"
#include "graphsh/view/picture.h"

typedef struct {
    const char *name;
    const char *layout; /* heddle-viz's */
    /* It has one of these. */
    void (*draw)(Picture *picture, const Graph *graph);
    void (*draw_weighed)(Picture *picture, const Graph *graph, const Weights *weights);
    void (*draw_with_context)(Picture *picture, const Graph *graph, Context *context,
                              const Weights *weights);
} ViewType;

/* Ignores letter case. The error lists the views. */
const ViewType *view_find(const char *name, GError **error);

/* The view's JSON. Its "left_out", if it has one, is a sentence on what did not fit. */
json_t *view_build(const ViewType *view, const Graph *graph, Context *context,
                   const Weights *weights, const char *title);
/* The sequence view of a request's part of a graph, with its critical path and where its time went.
 */
json_t *view_build_request(const Graph *graph, Context *context, RequestId id, const char *title);
/* The same for the tree view of a graph's boxes. */
json_t *view_build_compacted(const Graph *graph, const Weights *weights, const char *title);

void view_draw_tree(Picture *picture, const Graph *graph);
void view_draw_classes(Picture *picture, const Graph *graph, const Weights *weights);
void view_draw_calls(Picture *picture, const Graph *graph, const Weights *weights);
void view_draw_sequence(Picture *picture, const Graph *graph, Context *context,
                        const Weights *weights);
void view_draw_topology(Picture *picture, const Graph *graph, Context *context,
                        const Weights *weights);

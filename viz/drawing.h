/* A view as a Graphviz graph, styled but not yet placed. Box i is the node "b<i>": no text of the
 * view is ever an identifier. */
#pragma once

#include "viz/view.h"

#include <graphviz/gvc.h>

typedef struct {
    const View *view;
    GVC_t *context;
    Agraph_t *graph;
    Agnode_t **nodes; /* by box */
    bool laid_out;
} Drawing;

/* Has the caption and the boxes; the layout adds the arrows. The view must outlive it. */
Drawing *drawing_new(const View *view);
void drawing_free(Drawing *drawing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Drawing, drawing_free)

Agedge_t *drawing_add_arrow(Drawing *drawing, const Arrow *arrow);
void drawing_style_arrow(Agedge_t *edge, LineStyle line);

/* Set an attribute of a graph, node or edge. */
void drawing_set(void *object, const char *name, const char *value);
void drawing_setf(void *object, const char *name, const char *format, ...) G_GNUC_PRINTF(3, 4);
void drawing_set_label(void *object, const char *markup);
void drawing_set_tooltip(void *object, const char *text);

/* Runs a Graphviz engine, in place of any earlier layout. Nodes and edges may be added only
 * while there is no layout. */
bool drawing_lay_out(Drawing *drawing, const char *engine, GError **error);
void drawing_forget_layout(Drawing *drawing);

/* In points, once laid out. */
pointf drawing_size(const Drawing *drawing);

/* How many times larger than an upright page a picture of this size is; the measure by which a
 * layout chooses among its arrangements. Up to 1, it prints legibly. */
double drawing_page_ratio(pointf size);

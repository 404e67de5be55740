/* A view turns a graph into the boxes and arrows that heddle-viz draws (doc/pictures.md). Each
 * takes time linear in the graph, and has at most VIEW_MAX_BOXES boxes. */
#pragma once

#include "graphsh/view/picture.h"

typedef struct {
    const char *name;
    const char *layout; /* heddle-viz's */
    void (*draw)(Picture *picture, const Graph *graph);
} View;

/* Ignores letter case. The error lists the views. */
const View *view_find(const char *name, GError **error);

/* The view's JSON. Its "left_out", if it has one, is a sentence on what did not fit. */
json_t *view_build(const View *view, const Graph *graph, const char *title);

void view_draw_tree(Picture *picture, const Graph *graph);
void view_draw_classes(Picture *picture, const Graph *graph);
void view_draw_calls(Picture *picture, const Graph *graph);

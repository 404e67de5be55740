#include "viz/frame_labels.h"
#include "viz/layout.h"
#include "viz/style.h"
#include "viz/text.h"

#include <math.h>

enum {
    MAX_STRAIGHTENING = 8, /* how much harder dot tries to keep the widest arrow short */
    MAX_LEAVES_IN_ONE_LAYER = 4,
    MAX_LEAF_LAYERS = 5, /* dot adds a node wherever an arrow crosses one, and slows steeply */
};

/* By frame: the box that the widest arrow from an earlier box outside leads to, or -1. */
static int *find_entrances(const View *view)
{
    int *entrances = g_new(int, (size_t)view->frame_count);
    g_autofree double *widest = g_new0(double, (size_t)view->frame_count);
    for (int i = 0; i < view->frame_count; i++)
        entrances[i] = -1;
    for (int i = 0; i < view->arrow_count; i++) {
        const Arrow *arrow = &view->arrows[i];
        const int frame = view->boxes[arrow->to].frame;
        if (frame != NO_FRAME && frame != view->boxes[arrow->from].frame &&
            arrow->from < arrow->to && arrow->weight > widest[frame]) {
            entrances[frame] = arrow->to;
            widest[frame] = arrow->weight;
        }
    }
    return entrances;
}

/* An invisible edge, which puts one box in a later layer than another. */
static void add_prop(Drawing *drawing, int earlier, int later)
{
    drawing_set(agedge(drawing->graph, drawing->nodes[earlier], drawing->nodes[later], NULL, true),
                "style", "invis");
}

/* Keeps a frame's entrance in its first layer, so that arrows from outside pass no other box. */
static void lay_backward(Drawing *drawing, const Arrow *arrow, Agedge_t *edge)
{
    add_prop(drawing, arrow->to, arrow->from);
    drawing_set(edge, "constraint", "false");
}

/* A box's leaves, side by side, are what makes a layered picture wide: spread them over layers. */
static void add_arrows(Drawing *drawing)
{
    const View *view = drawing->view;
    g_autofree int *entrances = find_entrances(view);
    g_autofree int *degree = g_new0(int, (size_t)view->box_count);
    g_autofree int *leaves = g_new0(int, (size_t)view->box_count);
    g_autofree int *placed = g_new0(int, (size_t)view->box_count);
    for (int i = 0; i < view->arrow_count; i++) {
        degree[view->arrows[i].from]++;
        degree[view->arrows[i].to]++;
    }
    for (int i = 0; i < view->arrow_count; i++)
        leaves[view->arrows[i].from] += degree[view->arrows[i].to] == 1;

    for (int i = 0; i < view->arrow_count; i++) {
        const Arrow *arrow = &view->arrows[i];
        Agedge_t *edge = drawing_add_arrow(drawing, arrow);
        const int frame = view->boxes[arrow->from].frame;
        if (frame != NO_FRAME && entrances[frame] == arrow->to && arrow->from != arrow->to)
            lay_backward(drawing, arrow, edge);
        if (arrow->weight > 0)
            drawing_setf(edge, "weight", "%d", 1 + (int)(arrow->weight * MAX_STRAIGHTENING));
        if (degree[arrow->to] == 1 && leaves[arrow->from] > MAX_LEAVES_IN_ONE_LAYER) {
            int layers = MIN((int)sqrt(leaves[arrow->from]), MAX_LEAF_LAYERS);
            drawing_setf(edge, "minlen", "%d", 1 + placed[arrow->from]++ % layers);
        }
    }
}

/* Boxes that no arrow touches would all lie in the first layer: stack those of each frame. */
static void stack_lone_boxes(Drawing *drawing)
{
    const View *view = drawing->view;
    g_autofree bool *has_arrow = g_new0(bool, (size_t)view->box_count);
    for (int i = 0; i < view->arrow_count; i++)
        has_arrow[view->arrows[i].from] = has_arrow[view->arrows[i].to] = true;
    g_autofree int *lone = g_new(int, (size_t)view->box_count);
    for (int frame = 0; frame < view->frame_count; frame++) {
        int count = 0;
        for (int i = 0; i < view->box_count; i++)
            if (!has_arrow[i] && view->boxes[i].frame == frame)
                lone[count++] = i;
        if (count <= MAX_LEAVES_IN_ONE_LAYER)
            continue;
        const int columns = (int)ceil(sqrt(count / 2.0));
        for (int i = columns; i < count; i++)
            add_prop(drawing, lone[i - columns], lone[i]);
    }
}

/* Returns the cluster of each. */
static Agraph_t **add_frames(Drawing *drawing)
{
    const View *view = drawing->view;
    Agraph_t **clusters = g_new0(Agraph_t *, (size_t)view->frame_count);
    for (int i = 0; i < view->frame_count; i++) {
        const BoxFrame *frame = &view->frames[i];
        g_autofree char *name = g_strdup_printf("cluster%d", i);
        g_autoptr(GString) markup = g_string_new(NULL);
        clusters[i] = agsubg(frame->within == NO_FRAME ? drawing->graph : clusters[frame->within],
                             name, true);
        text_append_in_font(markup, FAINT_FONT, *frame->label ? frame->label : " ");
        drawing_set_label(clusters[i], markup->str);
        drawing_set_tooltip(clusters[i], frame->label);
        drawing_set(clusters[i], "labeljust", "l");
        drawing_set(clusters[i], "style", "rounded");
        drawing_set(clusters[i], "pencolor", RULE_INK);
    }
    /* Otherwise dot may put an arrow's ends in one layer, and with a label that corrupts its heap.
     */
    if (view->frame_count > 0)
        drawing_set(drawing->graph, "newrank", "true");
    for (int i = 0; i < view->box_count; i++)
        if (view->boxes[i].frame != NO_FRAME)
            agsubnode(clusters[view->boxes[i].frame], drawing->nodes[i], true);
    return clusters;
}

/* Wide arrows, and the edge of a stack of boxes, need room. */
static void set_spacing(Drawing *drawing)
{
    const View *view = drawing->view;
    const bool is_weighted = view->arrow_count > 0 && view->arrows[0].weight >= 0;
    for (int i = 0; i < view->box_count; i++)
        if (is_weighted || *view->boxes[i].times)
            drawing_set(drawing->nodes[i], "margin", "0.12,0.08");
    drawing_set(drawing->graph, "nodesep", is_weighted ? "0.25" : "0.14");
    drawing_set(drawing->graph, "ranksep", is_weighted ? "0.3" : "0.2");
}

static bool lay_out_towards(Drawing *drawing, const char *direction, GError **error)
{
    drawing_set(drawing->graph, "rankdir", direction);
    return drawing_lay_out(drawing, "dot", error);
}

static bool lay_out_to_fit(Drawing *drawing, GError **error)
{
    if (!lay_out_towards(drawing, "TB", error))
        return false;
    pointf downward = drawing_size(drawing);
    /* Between frames, the labels of arrows that run sideways stray far from them. */
    if (drawing_page_ratio(downward) <= (drawing->view->frame_count > 0 ? 2 : 1) ||
        downward.x <= downward.y)
        return true;
    if (!lay_out_towards(drawing, "LR", error))
        return false;
    return drawing_page_ratio(drawing_size(drawing)) < drawing_page_ratio(downward) ||
           lay_out_towards(drawing, "TB", error);
}

bool layout_network(Drawing *drawing, GError **error)
{
    g_autofree Agraph_t **clusters = add_frames(drawing);
    add_arrows(drawing);
    stack_lone_boxes(drawing);
    set_spacing(drawing);
    /* The pack attribute would place unconnected parts better, but loses arrow labels. */
    /* Unbounded, the last refinements of a dense graph take minutes. */
    drawing_set(drawing->graph, "nslimit", "20");
    if (!lay_out_to_fit(drawing, error))
        return false;
    for (int i = 0; i < drawing->view->frame_count; i++)
        frame_label_avoid_arrows(drawing->graph, clusters[i]);
    return true;
}

#include "graphsh/view/view.h"

#include "common/fail.h"

static const ViewType VIEWS[] = {
    {"tree", "outline", .draw = view_draw_tree},
    {"classes", "network", .draw_weighed = view_draw_classes},
    {"calls", "network", .draw_weighed = view_draw_calls},
    {"sequence", "sequence", .draw_with_context = view_draw_sequence},
    {"topology", "network", .draw_with_context = view_draw_topology},
};

const ViewType *view_find(const char *name, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(VIEWS); i++) {
        if (g_ascii_strcasecmp(name, VIEWS[i].name) == 0)
            return &VIEWS[i];
        g_string_append_printf(names, "%s%s", i > 0 ? ", " : "", VIEWS[i].name);
    }
    fail(error, "there is no view '%s'; the views are %s", name, names->str);
    return NULL;
}

json_t *view_build(const ViewType *view, const Graph *graph, Context *context,
                   const Weights *weights, const char *title)
{
    Picture *picture = picture_new(graph->tree, view->layout, title);
    if (view->draw)
        view->draw(picture, graph);
    else if (view->draw_weighed)
        view->draw_weighed(picture, graph, weights);
    else
        view->draw_with_context(picture, graph, context, weights);
    return picture_finish(picture);
}

#include "graphsh/view/view.h"

#include "collector/trace/fail.h"

static const View VIEWS[] = {
    {"tree", "outline", view_draw_tree},
    {"classes", "network", view_draw_classes},
    {"calls", "network", view_draw_calls},
};

const View *view_find(const char *name, GError **error)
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

json_t *view_build(const View *view, const Graph *graph, const char *title)
{
    Picture *picture = picture_new(graph->tree, view->layout, title);
    view->draw(picture, graph);
    return picture_finish(picture);
}

/* heddle-viz: a view on standard input becomes a picture. */
#include "common/fail.h"
#include "common/release.h"
#include "viz/layout.h"
#include "viz/output.h"

static const char USAGE[] = "usage: heddle-viz FILE < VIEW.json\n"
                            "\n"
                            "Draws a view as FILE, which ends in .svg, .png, .pdf, .dot or .html.\n"
                            "\n"
                            "  -h, --help  print this\n"
                            "  --version   print the version\n";

static const struct {
    const char *name;
    bool (*run)(Drawing *, GError **);
} LAYOUTS[] = {
    {"outline", layout_outline},
    {"network", layout_network},
    {"sequence", layout_sequence},
};

static bool lay_out(Drawing *drawing, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(LAYOUTS); i++)
        if (g_str_equal(drawing->view->layout, LAYOUTS[i].name))
            return LAYOUTS[i].run(drawing, error);
    return fail(error, "the view is not valid: its layout is not outline, network or sequence");
}

/* A page has further views, each of which gets its drawing as "svg". */
static bool draw_inner_views(const View *outer, GError **error)
{
    const json_t *views = json_object_get(outer->json, "views");
    for (size_t i = 0; i < json_array_size(views); i++) {
        g_autoptr(View) view = view_from_json(json_array_get(views, i), error);
        if (!view)
            return false;
        g_autoptr(Drawing) drawing = drawing_new(view);
        g_autofree char *svg = lay_out(drawing, error) ? output_svg(drawing, error) : NULL;
        if (!svg)
            return false;
        json_object_set_new(view->json, "svg", json_string(svg));
    }
    return true;
}

static bool draw(const char *path, GError **error)
{
    g_autoptr(Output) output = output_new(path, error);
    if (!output)
        return false;
    g_autoptr(View) view = view_read(stdin, error);
    if (!view || !draw_inner_views(view, error))
        return false;
    g_autoptr(Drawing) drawing = drawing_new(view);
    return lay_out(drawing, error) && output_write(output, drawing, error);
}

int main(int argc, char **argv)
{
    if (argc == 2 && (g_str_equal(argv[1], "--help") || g_str_equal(argv[1], "-h"))) {
        fputs(USAGE, stdout);
        return 0;
    }
    if (argc == 2 && g_str_equal(argv[1], "--version")) {
        puts("heddle-viz " HEDDLE_VERSION);
        return 0;
    }
    if (argc != 2 && !(argc == 3 && g_str_equal(argv[1], "--"))) {
        fputs(USAGE, stderr);
        return 2;
    }
    /* Graphviz keeps its remarks for aglasterr(), instead of printing them. */
    agseterr(AGMAX);
    g_autoptr(GError) error = NULL;
    if (draw(argv[argc - 1], &error))
        return 0;
    fprintf(stderr, "heddle-viz: %s\n", error->message);
    return 2;
}

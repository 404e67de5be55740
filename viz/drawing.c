#include "viz/drawing.h"

#include "common/fail.h"
#include "viz/caption.h"
#include "viz/style.h"
#include "viz/text.h"

#include <graphviz_version.h>

#define THINNEST_PT 0.9
#define WIDEST_PT 3.6

enum { PAGE_WIDTH_PT = 850, PAGE_HEIGHT_PT = 1200 };

static const struct {
    int kind;
    const char *name, *value;
} DEFAULTS[] = {
    {AGRAPH, "fontname", FONT_NAME}, {AGRAPH, "fontsize", "9"},       {AGRAPH, "fontcolor", INK},
    {AGRAPH, "labelloc", "t"},       {AGRAPH, "labeljust", "l"},      {AGRAPH, "pad", "0.15"},
    {AGRAPH, "bgcolor", "white"},    {AGNODE, "fontname", FONT_NAME}, {AGNODE, "fontsize", "10"},
    {AGNODE, "fontcolor", INK},      {AGNODE, "shape", "box"},        {AGNODE, "style", "filled"},
    {AGNODE, "penwidth", "0.7"},     {AGNODE, "margin", "0.06,0.03"}, {AGNODE, "width", "0.1"},
    {AGNODE, "height", "0.1"},       {AGEDGE, "fontname", FONT_NAME}, {AGEDGE, "fontsize", "9"},
    {AGEDGE, "fontcolor", INK},      {AGEDGE, "arrowsize", "0.55"},
};

/* cgraph copies its string arguments, but does not declare them const. */
void drawing_set(void *object, const char *name, const char *value)
{
    agsafeset(object, (char *)name, (char *)value, "");
}

void drawing_setf(void *object, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *value = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    drawing_set(object, name, value);
}

void drawing_set_label(void *object, const char *markup)
{
#if GRAPHVIZ_VERSION_MAJOR >= 13
    agsafeset_html(object, "label", markup, "");
#else
    /* cgraph knows markup by a flag on its pooled copy of the string. The wrapper keeps the label
     * from sharing that copy with an equal plain string, such as a tooltip. */
    g_autofree char *wrapped = g_strdup_printf("<FONT>%s</FONT>", markup);
    char *pooled = agstrdup_html(agraphof(object), wrapped);
    drawing_set(object, "label", pooled);
    agstrfree(agraphof(object), pooled);
#endif
}

static void set_tooltip(void *object, const char *name, const char *text)
{
    g_autofree char *tooltip = text_tooltip(text);
    drawing_set(object, name, tooltip);
}

void drawing_set_tooltip(void *object, const char *text)
{
    set_tooltip(object, "tooltip", text);
}

static void append_lines(GString *markup, const json_t *lines)
{
    for (size_t i = 0; i < json_array_size(lines); i++) {
        text_append_markup(markup, json_string_value(json_array_get(lines, i)));
        g_string_append(markup, "<BR ALIGN=\"LEFT\"/>");
    }
}

enum { CHARACTERS_PER_SPARE = 14 };

static void append_box_label(GString *markup, const Box *box)
{
    if (*box->heading) {
        text_append_in_font(markup, FAINT_FONT, box->heading);
        g_string_append(markup, "<BR/>");
    }
    text_append_markup(markup, box->label);
    /* Graphviz measures hinted text, and an SVG viewer draws it a few percent wider. */
    for (glong spare = g_utf8_strlen(box->label, 1000) / CHARACTERS_PER_SPARE; spare > 0; spare--)
        g_string_append_c(markup, ' ');
    if (*box->detail) {
        g_string_append(markup, "  ");
        text_append_in_font(markup, FAINT_FONT, box->detail);
    }
    if (box->count > 1)
        g_string_append_printf(markup, "  <FONT COLOR=\"" COUNT_INK "\"><B>×%lld</B></FONT>",
                               box->count);
    if (*box->times) {
        g_string_append(markup, "  <FONT COLOR=\"" COUNT_INK "\"><B>×");
        text_append_markup(markup, box->times);
        g_string_append(markup, "</B></FONT>");
    }
    if (json_array_size(box->lines) > 0) {
        g_string_append(markup, "<BR/><FONT POINT-SIZE=\"9\">");
        append_lines(markup, box->lines);
        g_string_append(markup, "</FONT>");
    }
}

enum { FULL_BAR_PT = 320 };

/* Puts a bar under the label. */
static void add_bar(GString *markup, double share, const char *colour)
{
    const int width = (int)(share * FULL_BAR_PT);
    if (width == 0)
        return;
    g_string_prepend(
        markup, "<TABLE BORDER=\"0\" CELLSPACING=\"0\" CELLPADDING=\"0\"><TR><TD ALIGN=\"LEFT\">");
    g_string_append_printf(markup,
                           "</TD></TR><TR><TD ALIGN=\"LEFT\" FIXEDSIZE=\"TRUE\" WIDTH=\"%d\" "
                           "HEIGHT=\"5\" BGCOLOR=\"%s\"></TD></TR></TABLE>",
                           width, colour);
}

static Agnode_t *add_box(Agraph_t *graph, const Box *box, int index)
{
    g_autofree char *name = g_strdup_printf("b%d", index);
    Agnode_t *node = agnode(graph, name, true);
    g_autoptr(GString) markup = g_string_new(NULL);
    GroupColours colours = box->heat != 0 ? style_of_heat(box->heat) : style_of_group(box->group);
    append_box_label(markup, box);
    add_bar(markup, box->share, colours.border);
    drawing_set_label(node, markup->str);
    set_tooltip(node, "tooltip", *box->tooltip ? box->tooltip : box->label);

    drawing_set(node, "color", colours.border);
    drawing_set(node, "fillcolor", box->stub ? "white" : colours.fill);
    if (*box->times)
        drawing_set(node, "shape", "box3d");

    if (box->stub || box->faint)
        drawing_set(node, "style", "filled,dashed");
    return node;
}

void drawing_style_arrow(Agedge_t *edge, LineStyle line)
{
    const ArrowStyle *style = style_of_arrow(line);
    drawing_set(edge, "color", style->colour);
    drawing_set(edge, "style", style->dashes);
    drawing_set(edge, "penwidth", style->width);
    drawing_set(edge, "arrowhead", style->head);
}

Agedge_t *drawing_add_arrow(Drawing *drawing, const Arrow *arrow)
{
    Agedge_t *edge =
        agedge(drawing->graph, drawing->nodes[arrow->from], drawing->nodes[arrow->to], NULL, true);
    drawing_style_arrow(edge, arrow->style);
    if (arrow->weight >= 0)
        drawing_setf(edge, "penwidth", "%.1f",
                     THINNEST_PT + arrow->weight * (WIDEST_PT - THINNEST_PT));
    if (drawing->view->boxes[arrow->to].stub)
        drawing_set(edge, "arrowhead", "none");
    if (*arrow->tooltip) {
        set_tooltip(edge, "tooltip", arrow->tooltip);
        set_tooltip(edge, "labeltooltip", arrow->tooltip);
    }
    if (json_array_size(arrow->lines) > 0) {
        /* The table pads the text, which would otherwise touch its line. */
        g_autoptr(GString) markup = g_string_new("<TABLE BORDER=\"0\" CELLSPACING=\"0\" ");
        g_string_append_printf(markup, "CELLPADDING=\"%d\"><TR><TD>", arrow->weight > 0 ? 5 : 2);
        append_lines(markup, arrow->lines);
        g_string_append(markup, "</TD></TR></TABLE>");
        drawing_set_label(edge, markup->str);
    }
    return edge;
}

Drawing *drawing_new(const View *view)
{
    Drawing *drawing = g_new0(Drawing, 1);
    drawing->view = view;
    drawing->context = gvContext();
    drawing->graph = agopen("heddle", Agdirected, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(DEFAULTS); i++)
        agattr(drawing->graph, DEFAULTS[i].kind, (char *)DEFAULTS[i].name,
               (char *)DEFAULTS[i].value);

    g_autofree char *caption = caption_markup(view);
    if (caption)
        drawing_set_label(drawing->graph, caption);
    drawing->nodes = g_new(Agnode_t *, (size_t)view->box_count);
    for (int i = 0; i < view->box_count; i++)
        drawing->nodes[i] = add_box(drawing->graph, &view->boxes[i], i);
    return drawing;
}

void drawing_free(Drawing *drawing)
{
    drawing_forget_layout(drawing);
    agclose(drawing->graph);
    gvFreeContext(drawing->context);
    g_free(drawing->nodes);
    g_free(drawing);
}

bool drawing_lay_out(Drawing *drawing, const char *engine, GError **error)
{
    drawing_forget_layout(drawing);
    /* With this, `dot` draws the same picture from the DOT output. */
    drawing_set(drawing->graph, "layout", engine);
    if (gvLayout(drawing->context, drawing->graph, engine) != 0) {
        g_autofree char *reason = aglasterr();
        return fail(error, "Graphviz could not lay out the picture: %s",
                    reason ? g_strstrip(reason) : "it gave no reason");
    }
    drawing->laid_out = true;
    return true;
}

void drawing_forget_layout(Drawing *drawing)
{
    if (drawing->laid_out)
        gvFreeLayout(drawing->context, drawing->graph);
    drawing->laid_out = false;
}

pointf drawing_size(const Drawing *drawing)
{
    boxf bounds = GD_bb(drawing->graph);
    return (pointf){bounds.UR.x - bounds.LL.x, bounds.UR.y - bounds.LL.y};
}

double drawing_page_ratio(pointf size)
{
    return MAX(size.x / PAGE_WIDTH_PT, size.y / PAGE_HEIGHT_PT);
}

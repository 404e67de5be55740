#include "viz/canvas.h"

#include "viz/style.h"
#include "viz/text.h"

#include <math.h>

#define PITCH_PT 5.42 /* of DejaVu Sans Mono at 9 points */
/* Graphviz sets bold text a point higher than plain. */
#define BOLD_DROP "<TR><TD HEIGHT=\"2\"></TD></TR>"

enum { INSET = 2 };

int canvas_text_width(const char *text)
{
    int columns = 0;
    for (; *text; text = g_utf8_next_char(text))
        columns += text_columns(g_utf8_get_char(text));
    return columns ? (int)ceil(columns * PITCH_PT) + 2 * INSET : 0;
}

char *canvas_fit_text(const char *text, int width)
{
    if (canvas_text_width(text) <= width)
        return g_strdup(text);
    int room = (int)((width - 2 * INSET) / PITCH_PT) - 1;
    if (room < 1)
        return g_strdup("");
    const char *cut = text;
    while ((room -= text_columns(g_utf8_get_char(cut))) >= 0)
        cut = g_utf8_next_char(cut);
    return g_strdup_printf("%.*s…", (int)(cut - text), text);
}

char *canvas_take_line(const char **text, int width, bool is_last)
{
    char *line = canvas_fit_text(*text, width);
    char *blank = strrchr(line, ' ');
    if (is_last || !blank || g_str_equal(line, *text)) {
        *text = "";
        return line;
    }
    *blank = '\0';
    *text += blank - line + 1;
    return line;
}

/* Finds the last qualified name outside brackets: where it begins, and where its function does. */
static void find_scope(const char *text, const char **scope, const char **function)
{
    *scope = *function = text;
    const char *word = text;
    int depth = 0;
    for (const char *at = text; *at; at++) {
        depth += strchr("<([{", *at) != NULL;
        depth -= depth > 0 && strchr(">)]}", *at) != NULL;
        const bool is_dot = *at == '.' && g_ascii_isalpha(at[1]);
        if (depth == 0 && *at == ' ') {
            word = at + 1;
        } else if (depth == 0 && (is_dot || g_str_has_prefix(at, "::"))) {
            *scope = word;
            *function = at + (is_dot ? 1 : 2);
        }
    }
}

char *canvas_fit_name(const char *text, int width)
{
    if (canvas_text_width(text) <= width)
        return g_strdup(text);
    const char *scope, *function;
    find_scope(text, &scope, &function);
    const int before = (int)(scope - text);
    for (const char *kept = scope; kept < function; kept = g_utf8_next_char(kept)) {
        g_autofree char *shorter = g_strdup_printf("%.*s…%s", before, text, kept);
        if (canvas_text_width(shorter) <= width)
            return g_steal_pointer(&shorter);
    }
    g_autofree char *bare =
        g_strdup_printf("%.*s%s%s", before, text, function - scope > 2 ? "…" : "", function);
    return canvas_fit_text(bare, width);
}

static void set_text(Agnode_t *node, int width, const char *text, Pen pen)
{
    if (!*text) {
        drawing_set(node, "label", "");
        return;
    }
    const char *align = pen.flags & PEN_CENTRED ? "CENTER"
                        : pen.flags & PEN_RIGHT ? "RIGHT"
                                                : "LEFT";
    g_autoptr(GString) markup = g_string_new(NULL);
    g_string_printf(markup,
                    "<TABLE BORDER=\"0\" CELLSPACING=\"0\" CELLPADDING=\"0\">%s<TR>"
                    "<TD WIDTH=\"%d\" ALIGN=\"%s\">%s",
                    pen.flags & PEN_BOLD ? BOLD_DROP : "", MAX(width - 2 * INSET, 1), align,
                    pen.flags & PEN_BOLD ? "<B>" : "");
    text_append_markup(markup, text);
    g_string_append_printf(markup, "%s</TD></TR></TABLE>", pen.flags & PEN_BOLD ? "</B>" : "");
    drawing_set_label(node, markup->str);
    drawing_set(node, "fontname", pen.flags & PEN_PROSE ? FONT_NAME : FIXED_FONT_NAME);
    drawing_set(node, "fontsize", pen.flags & PEN_TITLE ? "12" : "9");
    drawing_set(node, "fontcolor", pen.ink ? pen.ink : INK);
}

void canvas_place(Agnode_t *node, Area area, const char *text, Pen pen)
{
    drawing_setf(node, "pos", "%.1f,%.1f", area.x + area.width / 2.0,
                 -(area.y + area.height / 2.0));
    drawing_setf(node, "width", "%.4f", (double)area.width / POINTS_PER_INCH);
    drawing_setf(node, "height", "%.4f", (double)area.height / POINTS_PER_INCH);
    drawing_set(node, "fixedsize", "true");
    drawing_set(node, "margin", "0");
    drawing_set(node, "shape", pen.fill || pen.border ? "box" : "none");
    drawing_set(node, "style", pen.fill ? "filled" : "solid");
    drawing_set(node, "fillcolor", pen.fill ? pen.fill : "");
    drawing_set(node, "color", pen.border ? pen.border : "transparent");
    set_text(node, area.width, text, pen);
}

Agnode_t *canvas_add(Drawing *drawing, Area area, const char *text, Pen pen)
{
    g_autofree char *name = g_strdup_printf("mark%d", agnnodes(drawing->graph));
    Agnode_t *node = agnode(drawing->graph, name, true);
    canvas_place(node, area, text, pen);
    /* Without a tooltip, a viewer shows the node's name. */
    drawing_set_tooltip(node, *text ? text : " ");
    return node;
}

static void append_point(GString *path, pointf point)
{
    g_string_append_printf(path, "%.1f,%.1f ", point.x, -point.y);
}

void canvas_route(Agedge_t *edge, const pointf *points, int count, bool has_head)
{
    g_autoptr(GString) path = g_string_new(has_head ? "e," : "");
    if (has_head)
        append_point(path, points[count - 1]);
    append_point(path, points[0]);
    for (int i = 1; i < count; i++) {
        pointf from = points[i - 1], to = points[i];
        double length = hypot(to.x - from.x, to.y - from.y);
        if (has_head && i == count - 1 && length > 0) {
            to.x -= (to.x - from.x) * CANVAS_HEAD / length;
            to.y -= (to.y - from.y) * CANVAS_HEAD / length;
        }
        append_point(path, from);
        append_point(path, to);
        append_point(path, to);
    }
    drawing_set(edge, "pos", g_strchomp(path->str));
}

Agedge_t *canvas_add_line(Drawing *drawing, const pointf *points, int count, const char *colour)
{
    Area start = {(int)points[0].x, (int)points[0].y, 1, 1};
    Agnode_t *anchor = canvas_add(drawing, start, "", (Pen){0});
    drawing_set(anchor, "style", "invis");
    Agedge_t *edge = agedge(drawing->graph, anchor, anchor, NULL, true);
    drawing_set(edge, "color", colour);
    drawing_set(edge, "penwidth", "0.7");
    drawing_set(edge, "arrowhead", "none");
    drawing_set_tooltip(edge, " ");
    canvas_route(edge, points, count, false);
    return edge;
}

#include "viz/chart_foot.h"

#include "viz/canvas.h"
#include "viz/style.h"

enum { GAP = 14, KEY_WIDTH = 10, SAMPLE_WIDTH = 26, PARAGRAPH_GAP = 5, MAX_LAYER_WIDTH = 150 };
/* A page widens so that its notes take the first number of lines, and cuts them at the second. */
enum { NOTE_LINES = 4, MAX_NOTE_LINES = 8 };
enum { MAX_LOCK_ROWS = 10 };

static int lock_columns(const Chart *chart)
{
    return chart->lock_count > MAX_LOCK_ROWS ? 2 : 1;
}

static int widest_lock(const Chart *chart, bool detail)
{
    int width = 0;
    for (int i = 0; i < chart->lock_count; i++)
        width =
            MAX(width, canvas_text_width(detail ? chart->locks[i].detail : chart->locks[i].label));
    return width;
}

static int layer_width(const char *name)
{
    return MIN(canvas_text_width(name), MAX_LAYER_WIDTH);
}

/* The caller frees it. */
static char *join_notes(const Chart *chart)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(chart->view->notes); i++)
        g_string_append_printf(text, "%s%s", i ? " " : "",
                               json_string_value(json_array_get(chart->view->notes, i)));
    return g_string_free(text, false);
}

static int key_width(const ChartKey *key)
{
    return canvas_text_width(key->mark) + canvas_text_width(key->meaning);
}

static bool has_shared_step(const Chart *chart)
{
    for (int i = 0; i < chart->view->box_count; i++)
        if (chart->steps[i].shared)
            return true;
    return false;
}

int chart_foot_width(const Chart *chart)
{
    int width = KEY_WIDTH + widest_lock(chart, false) + widest_lock(chart, true) + 2 * GAP;
    width *= lock_columns(chart);
    g_autofree char *notes = join_notes(chart);
    width = MAX(width, canvas_text_width(notes) / NOTE_LINES);
    int keys = 0;
    for (int i = 0; i < chart->key_count; i++)
        keys += key_width(&chart->keys[i]) + GAP;
    width = MAX(width, keys / 2);
    int layers = 0;
    for (size_t i = 0; i < json_array_size(chart->view->groups); i++)
        layers += layer_width(json_string_value(json_array_get(chart->view->groups, i))) + GAP;
    /* So that the legend takes three lines at most. */
    return MAX(width, layers / 2 + MAX_LAYER_WIDTH);
}

/* A text with a tooltip of its own is a name. */
static void write_fitted(Drawing *drawing, Area area, const char *text, Pen pen,
                         const char *tooltip)
{
    g_autofree char *fitted = (*tooltip ? canvas_fit_name : canvas_fit_text)(text, area.width);
    if (*fitted)
        drawing_set_tooltip(canvas_add(drawing, area, fitted, pen), *tooltip ? tooltip : text);
}

/* Each of these returns the top of what follows. */
static int draw_locks(Drawing *drawing, const Chart *chart, int top, int width)
{
    if (chart->lock_count == 0)
        return top;
    int columns = lock_columns(chart);
    int rows = (chart->lock_count + columns - 1) / columns, column = width / columns;
    int room = column - KEY_WIDTH - GAP;
    int name_width =
        MIN(widest_lock(chart, false) + GAP / 2, MAX(room - widest_lock(chart, true), room / 2));
    for (int i = 0; i < chart->lock_count; i++) {
        const ChartLock *lock = &chart->locks[i];
        Area area = {i / rows * column, top + i % rows * CANVAS_LINE, KEY_WIDTH, CANVAS_LINE - 1};
        canvas_add(drawing, area, lock->key,
                   (Pen){"white", style_of_lock(i), .flags = PEN_BOLD | PEN_CENTRED});
        area = (Area){area.x + KEY_WIDTH + 2, area.y, name_width, area.height};
        write_fitted(drawing, area, lock->label, (Pen){.ink = style_of_lock(i)}, lock->tooltip);
        area = (Area){area.x + name_width, area.y, room - name_width, area.height};
        write_fitted(drawing, area, lock->detail, (Pen){.ink = FAINT_INK}, "");
    }
    return top + rows * CANVAS_LINE + PARAGRAPH_GAP;
}

/* Things side by side, which go on in the next line when one is full. */
typedef struct {
    int x, y, width;
} LineFill;

static Area flow_take(LineFill *fill, int width, int gap)
{
    if (fill->x > 0 && fill->x + width > fill->width)
        *fill = (LineFill){0, fill->y + CANVAS_LINE, fill->width};
    Area area = {fill->x, fill->y, width, CANVAS_LINE - 1};
    fill->x += width + gap;
    return area;
}

/* Returns the place for the sample. */
static Area add_meaning(Drawing *drawing, LineFill *fill, int sample_width, const char *meaning)
{
    Area area = flow_take(fill, sample_width + canvas_text_width(meaning), GAP / 2);
    canvas_add(drawing,
               (Area){area.x + sample_width, area.y, area.width - sample_width, area.height},
               meaning, (Pen){.flags = PEN_PROSE});
    area.width = sample_width;
    return area;
}

static void draw_arrow_key(Drawing *drawing, LineFill *fill, LineStyle style)
{
    Area area = add_meaning(drawing, fill, SAMPLE_WIDTH, drawing->view->meanings[style]);
    double y = area.y + area.height / 2.0;
    pointf points[] = {{area.x, y}, {area.x + area.width - 4, y}};
    Agedge_t *edge = canvas_add_line(drawing, points, 2, INK);
    drawing_style_arrow(edge, style);
    canvas_route(edge, points, 2, true);
}

static int draw_legend(Drawing *drawing, const Chart *chart, int top, int width)
{
    const View *view = drawing->view;
    LineFill fill = {0, top, width};
    bool used[LINE_STYLES] = {false};
    for (int i = 0; i < view->arrow_count; i++)
        used[view->arrows[i].style] = true;
    for (LineStyle style = 0; style < LINE_STYLES; style++)
        if (used[style] && *view->meanings[style])
            draw_arrow_key(drawing, &fill, style);
    if (chart->state_count > 0)
        canvas_add(drawing, add_meaning(drawing, &fill, KEY_WIDTH / 2, "critical path"), "",
                   (Pen){.fill = CRITICAL_INK});
    if (has_shared_step(chart))
        canvas_add(drawing,
                   add_meaning(drawing, &fill, SAMPLE_WIDTH, "may also serve other requests"), "",
                   (Pen){.fill = SHARED_FILL});
    if (chart->lock_count > 0)
        canvas_add(drawing, add_meaning(drawing, &fill, KEY_WIDTH, "lock held"), "",
                   (Pen){.fill = style_of_lock(CHART_NONE)});
    if (view->repeat_count > 0)
        canvas_add(drawing, add_meaning(drawing, &fill, 2 * KEY_WIDTH, "N times in a row"), "×N",
                   (Pen){COUNT_INK, .flags = PEN_BOLD});
    for (int group = 0; group < (int)json_array_size(view->groups); group++) {
        const char *name = json_string_value(json_array_get(view->groups, (size_t)group));
        GroupColours colours = style_of_group(group);
        write_fitted(drawing, flow_take(&fill, layer_width(name), GAP / 2), name,
                     (Pen){.fill = colours.fill}, "");
    }
    if (chart->key_count > 0 && fill.x > 0)
        fill = (LineFill){0, fill.y + CANVAS_LINE, width};
    for (int i = 0; i < chart->key_count; i++) {
        const ChartKey *key = &chart->keys[i];
        canvas_add(drawing, add_meaning(drawing, &fill, canvas_text_width(key->mark), key->meaning),
                   key->mark, (Pen){.ink = FAINT_INK});
    }
    return fill.x > 0 ? fill.y + CANVAS_LINE + PARAGRAPH_GAP : top;
}

void chart_foot_draw(Drawing *drawing, const Chart *chart, int top, int width)
{
    top = draw_legend(drawing, chart, draw_locks(drawing, chart, top, width), width);
    g_autofree char *notes = join_notes(chart);
    const char *rest = notes;
    for (int lines = 1; *rest; lines++, top += CANVAS_LINE) {
        g_autofree char *line = canvas_take_line(&rest, width, lines == MAX_NOTE_LINES);
        drawing_set_tooltip(canvas_add(drawing, (Area){0, top, width, CANVAS_LINE}, line,
                                       (Pen){.flags = PEN_PROSE}),
                            notes);
    }
}

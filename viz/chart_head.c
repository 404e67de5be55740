#include "viz/chart_head.h"

#include "viz/canvas.h"
#include "viz/style.h"

#include <math.h>

enum { TITLE_HEIGHT = 24, BAR_HEIGHT = 16, KEY_WIDTH = 10, GAP = 6, MAX_LEAD_LINES = 3 };

static int key_width(const ChartState *state)
{
    return KEY_WIDTH + canvas_text_width(state->key) + GAP;
}

int chart_head_width(const Chart *chart)
{
    int keys = 0;
    for (int i = 0; i < chart->state_count; i++)
        keys += key_width(&chart->states[i]);
    const int title = canvas_text_width(chart->view->title) * 3 / 2 + 1;
    return MAX(MAX(title, keys), canvas_text_width(chart->lead) / 2);
}

/* Each of these returns the top of what follows. */
static int draw_lead(Drawing *drawing, const Chart *chart, int top, int width)
{
    const char *rest = chart->lead;
    for (int lines = 1; *rest; lines++, top += CANVAS_LINE) {
        g_autofree char *line = canvas_take_line(&rest, width, lines == MAX_LEAD_LINES);
        drawing_set_tooltip(
            canvas_add(drawing, (Area){0, top, width, CANVAS_LINE}, line, (Pen){.flags = PEN_BOLD}),
            chart->lead);
    }
    return top + (*chart->lead ? GAP / 2 : 0);
}

static int draw_states(Drawing *drawing, const Chart *chart, int top, int width)
{
    if (chart->state_count == 0)
        return top;
    double percent = 0;
    for (int i = 0, left = 0, key_left = 0; i < chart->state_count; i++) {
        const ChartState *state = &chart->states[i];
        const char *colour = style_of_state(state->name);
        percent += state->percent;
        const int right = (int)lround(width * MIN(percent, 100) / 100);
        const Area part = {left, top, right - left - 1, BAR_HEIGHT};
        const char *text = canvas_text_width(state->label) <= part.width ? state->label : "";
        if (part.width > 0)
            drawing_set_tooltip(canvas_add(drawing, part, text,
                                           (Pen){"white", colour, .flags = PEN_BOLD | PEN_CENTRED}),
                                state->key);
        left = right;

        Area key = {key_left, top + BAR_HEIGHT + 2, KEY_WIDTH, CANVAS_LINE - 1};
        canvas_add(drawing, key, "", (Pen){.fill = colour});
        key = (Area){key.x + KEY_WIDTH, key.y, canvas_text_width(state->key), key.height};
        canvas_add(drawing, key, state->key, (Pen){0});
        key_left += key_width(state);
    }
    return top + BAR_HEIGHT + CANVAS_LINE + 2 * GAP;
}

int chart_head_draw(Drawing *drawing, const Chart *chart, int width)
{
    g_autofree char *title = canvas_fit_text(chart->view->title, width * 2 / 3);
    canvas_add(drawing, (Area){0, 0, width, TITLE_HEIGHT - GAP}, title,
               (Pen){.flags = PEN_TITLE | PEN_PROSE | PEN_BOLD});
    return draw_states(drawing, chart, draw_lead(drawing, chart, TITLE_HEIGHT, width), width);
}

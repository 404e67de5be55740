/* Lanes side by side, each an outline with a gutter for spans. The view has chosen the rows; the
 * widths are chosen here. An arrow runs along the row where it starts, and down beside the lane
 * where it ends. */
#include "viz/canvas.h"
#include "viz/chart_foot.h"
#include "viz/chart_head.h"
#include "viz/layout.h"
#include "viz/style.h"

/* In points. */
enum {
    MIN_WIDTH = 620,
    MAX_WIDTH = 1170, /* with the padding, 1,200 */
    HEADER_HEIGHT = 14,
    MARGIN_WIDTH = 48,
    MINUS_WIDTH = 6,
    LANE_GAP = 20,
    CHANNEL_PITCH = 4,
    TRACK_WIDTH = 10,
    INDENT = 8,
    PADDING = 3,
    CRITICAL_WIDTH = 4,
    LEAST_LANE_WIDTH = 150,
    MIN_NAME_WIDTH = 60,
    LONG_DETAIL_WIDTH = 200,
    MIN_DETAIL_WIDTH = 100, /* in less, a detail is whole or absent */
};
enum { MAX_TRACKS = 6, CHANNELS = 3 };

typedef struct {
    int first, end; /* boxes */
    int x, width;
    int tracks, depth;
    int bracket_width;
    const Arrow *users[CHANNELS]; /* the last, of each line down the gap to its left */
    int busy_to[CHANNELS];        /* the rows from which those are free */
} LaneColumn;

typedef struct {
    Drawing *drawing;
    const Chart *chart;
    LaneColumn columns[CHART_MAX_LANES + 1]; /* the last only has a gap */
    int *tracks;                             /* by box that begins a span */
    Area *extents;                           /* by box: all that is written for it */
    int top;                                 /* of the lanes' headings */
    int margin, width;
} LanePage;

static int top_of(const LanePage *page, int row)
{
    return page->top + 2 * (HEADER_HEIGHT + PADDING) + row * CANVAS_LINE;
}

static double middle_of(Area area)
{
    return area.y + area.height / 2.0;
}

static void measure_column(LanePage *page, LaneColumn *column)
{
    int free_from[MAX_TRACKS] = {0};
    for (int i = column->first; i < column->end; i++) {
        const ChartStep *step = &page->chart->steps[i];
        column->depth = MAX(column->depth, step->depth);
        if (*step->time)
            page->margin = MAX(page->margin, MARGIN_WIDTH + (*step->time == '-' ? MINUS_WIDTH : 0));
        if (step->held_to == CHART_NONE)
            continue;
        int track = 0;
        while (track < MAX_TRACKS - 1 && free_from[track] > step->row)
            track++;
        free_from[track] = MAX(free_from[track], step->held_to + 1);
        page->tracks[i] = track;
        column->tracks = MAX(column->tracks, track + 1);
    }
    const View *view = page->drawing->view;
    for (int r = 0; r < view->repeat_count; r++) {
        g_autofree char *count = g_strdup_printf("×%lld", view->repeats[r].count);
        if (view->repeats[r].first >= column->first && view->repeats[r].first < column->end)
            column->bracket_width =
                MAX(column->bracket_width, canvas_text_width(count) + 2 * PADDING);
    }
}

static int gutter_of(const LaneColumn *column)
{
    return PADDING + column->tracks * (TRACK_WIDTH + 1) + PADDING;
}

static char *number_of(const ChartStep *step)
{
    return step->number > 0 ? g_strdup_printf("%d", step->number) : g_strdup("");
}

/* What the lanes get room for, in this order. */
typedef enum { NEED_LEAST, NEED_LONG_STEPS, NEED_NAMES, NEED_DETAILS, NEEDS } WidthNeed;

static int width_wanted(const LanePage *page, int lane, WidthNeed need)
{
    const LaneColumn *column = &page->columns[lane];
    int width = MAX(canvas_text_width(page->chart->lanes[lane].label),
                    canvas_text_width(page->chart->lanes[lane].heading));
    for (int i = column->first; i < column->end; i++) {
        const Box *box = &page->drawing->view->boxes[i];
        const ChartStep *step = &page->chart->steps[i];
        if (need == NEED_LONG_STEPS && !*step->state)
            continue;
        g_autofree char *number = number_of(step);
        const int name = step->depth * INDENT + canvas_text_width(number) +
                         canvas_text_width(step->badge) + canvas_text_width(box->label);
        const int detail = canvas_text_width(box->detail);
        width = MAX(width, name + (need == NEED_DETAILS ? detail
                                   : *step->state       ? MIN(detail, LONG_DETAIL_WIDTH)
                                                        : 0));
    }
    width += gutter_of(column) + column->bracket_width + PADDING;
    return need == NEED_LEAST ? MIN(width, LEAST_LANE_WIDTH) : width;
}

/* Widens the narrowest lanes first. Returns the room that is left. */
static int share_width(LanePage *page, int room, WidthNeed need)
{
    int wanted[CHART_MAX_LANES];
    for (int lane = 0; lane < page->chart->lane_count; lane++)
        wanted[lane] = width_wanted(page, lane, need);
    for (; room > 0; room--) {
        LaneColumn *narrowest = NULL;
        for (int lane = 0; lane < page->chart->lane_count; lane++)
            if (page->columns[lane].width < wanted[lane] &&
                (!narrowest || page->columns[lane].width < narrowest->width))
                narrowest = &page->columns[lane];
        if (!narrowest)
            break;
        narrowest->width++;
    }
    return room;
}

/* An arrow within the last lane runs down a gap to the right of it. */
static int most_width(const Chart *chart)
{
    const View *view = chart->view;
    for (const Arrow *arrow = view->arrows; arrow < view->arrows + view->arrow_count; arrow++)
        if (chart->steps[arrow->from].lane == chart->lane_count - 1 &&
            chart->steps[arrow->to].lane == chart->lane_count - 1)
            return MAX_WIDTH - LANE_GAP;
    return MAX_WIDTH;
}

static void arrange_columns(LanePage *page)
{
    const Chart *chart = page->chart;
    for (int lane = 0, box = 0; lane < chart->lane_count; lane++) {
        page->columns[lane].first = box;
        while (box < chart->view->box_count && chart->steps[box].lane == lane)
            box++;
        page->columns[lane].end = box;
        measure_column(page, &page->columns[lane]);
    }
    const int most = most_width(chart);
    int room = most - page->margin - MAX(chart->lane_count - 1, 0) * LANE_GAP;
    for (WidthNeed need = 0; need < NEEDS; need++)
        room = share_width(page, room, need);
    const int used = most - room;
    page->width =
        CLAMP(MAX(MAX(used, chart_head_width(chart)), chart_foot_width(chart)), MIN_WIDTH, most);
    int inside = 0;
    for (int lane = 0; lane < chart->lane_count; lane++)
        inside += !chart->lanes[lane].outside;
    for (int lane = 0, x = page->margin; lane <= chart->lane_count; lane++) {
        page->columns[lane].x = x;
        if (lane < chart->lane_count && !chart->lanes[lane].outside)
            page->columns[lane].width += (page->width - used) / MAX(inside, 1);
        x += page->columns[lane].width + LANE_GAP;
    }
}

static void add_heading(const LanePage *page, Area area, const char *text, Pen pen)
{
    g_autofree char *fitted = canvas_fit_text(text, area.width);
    drawing_set_tooltip(canvas_add(page->drawing, area, fitted, pen), text);
}

/* Neighbours with one heading, the threads of a process, share it. */
static void draw_lanes(const LanePage *page)
{
    const ChartLane *lanes = page->chart->lanes;
    for (int lane = 0, first = 0; lane < page->chart->lane_count; lane++) {
        const LaneColumn *column = &page->columns[lane];
        Area area = {column->x, page->top + HEADER_HEIGHT, column->width, HEADER_HEIGHT};
        add_heading(
            page, area, lanes[lane].label,
            (Pen){.fill = PALE_FILL, .flags = PEN_CENTRED | (lanes[lane].outside ? 0 : PEN_BOLD)});
        area.height = top_of(page, page->chart->row_count) + PADDING - area.y;
        canvas_add(page->drawing, area, "", (Pen){.border = RULE_INK});
        if (lane + 1 < page->chart->lane_count &&
            g_str_equal(lanes[lane].heading, lanes[lane + 1].heading))
            continue;
        int left = page->columns[first].x;
        area = (Area){left, page->top, column->x + column->width - left, HEADER_HEIGHT};
        const char *fill = lanes[lane].outside ? FAINT_INK : HEADING_FILL;
        add_heading(page, area, lanes[lane].heading,
                    (Pen){"white", fill, fill, PEN_CENTRED | PEN_BOLD});
        first = lane + 1;
    }
}

/* A deep outline is indented less, so that its names keep most of the lane. */
static int left_of(const LaneColumn *column, const ChartStep *step)
{
    double indent = MIN(INDENT, column->width / 3.0 / MAX(column->depth, 1));
    return column->x + gutter_of(column) + (int)(step->depth * indent);
}

/* A detail is a list, so it is cut between items. */
static char *fit_detail(const char *detail, int width)
{
    g_autofree char *kept = g_strdup(detail);
    for (char *comma; canvas_text_width(kept) > width && (comma = g_strrstr(kept, ", "));)
        *comma = '\0';
    return canvas_fit_text(kept, width);
}

/* What is left of a step's row. */
static int room_of(const LanePage *page, int box)
{
    const LaneColumn *column = &page->columns[page->chart->steps[box].lane];
    const Area *extent = &page->extents[box];
    return column->x + column->width - PADDING - column->bracket_width - extent->x - extent->width;
}

/* In a narrow lane a badge keeps its first word, the percentage, as its colour tells the rest. */
static char *fit_badge(const char *badge, int room)
{
    return canvas_text_width(badge) + MIN_NAME_WIDTH <= room
               ? g_strdup(badge)
               : g_strndup(badge, strcspn(badge, " "));
}

/* Writes a text after those of its row, if there is room. */
static void write_part(const LanePage *page, int box, const char *text, Pen pen, Agnode_t *node)
{
    Area *extent = &page->extents[box];
    Area area = {extent->x + extent->width, extent->y, 0, extent->height};
    const int room = room_of(page, box);
    g_autofree char *fitted = node ? canvas_fit_name(text, room) : fit_detail(text, room);
    area.width = MAX(canvas_text_width(fitted), 1);
    if (!node && (!*text || (room < MIN_DETAIL_WIDTH && !g_str_equal(fitted, text))))
        return;
    if (node)
        canvas_place(node, area, fitted, pen);
    else
        node = canvas_add(page->drawing, area, fitted, pen);
    const Box *whole = &page->drawing->view->boxes[box];
    drawing_set_tooltip(node, *whole->tooltip ? whole->tooltip : whole->label);
    extent->width += area.width;
}

static void draw_step(const LanePage *page, int index)
{
    const ChartStep *step = &page->chart->steps[index];
    const Box *box = &page->drawing->view->boxes[index];
    const LaneColumn *column = &page->columns[step->lane];
    page->extents[index] =
        (Area){left_of(column, step), top_of(page, step->row), 0, CANVAS_LINE - 1};
    const char *ink = step->lock == CHART_NONE ? NULL : style_of_lock(step->lock);
    GroupColours colours = style_of_group(box->group);
    g_autofree char *number = number_of(step);
    const char *paper = step->shared ? SHARED_FILL : NULL;
    write_part(page, index, number, (Pen){FAINT_INK, paper, .flags = 0}, NULL);
    const Pen badge = {"white", style_of_state(step->state), .flags = PEN_BOLD};
    const Pen name = {ink, box->group == NO_GROUP ? paper : colours.fill,
                      .flags = *number || *step->badge ? PEN_BOLD : 0};
    g_autofree char *share = fit_badge(step->badge, room_of(page, index));
    write_part(page, index, share, badge, NULL);
    write_part(page, index, box->label, *step->state && !*step->badge ? badge : name,
               page->drawing->nodes[index]);
    write_part(page, index, box->detail,
(Pen){*step->state ? INK : ink ?: FAINT_INK, paper, .flags = 0},
               NULL);
}

static void draw_span(const LanePage *page, int index)
{
    const ChartStep *step = &page->chart->steps[index];
    const ChartLock *lock = step->lock == CHART_NONE ? NULL : &page->chart->locks[step->lock];
    Area area = {page->columns[step->lane].x + PADDING + page->tracks[index] * (TRACK_WIDTH + 1),
                 top_of(page, step->row), TRACK_WIDTH,
                 top_of(page, step->held_to + 1) - top_of(page, step->row) - 1};
    Agnode_t *span = canvas_add(page->drawing, area, "", (Pen){.fill = style_of_lock(step->lock)});
    if (!lock)
        return;
    drawing_set_tooltip(span, lock->label);
    area.height = CANVAS_LINE - 1;
    Pen pen = {"white", .flags = PEN_BOLD | PEN_CENTRED};
    drawing_set_tooltip(canvas_add(page->drawing, area, lock->key, pen), lock->label);
}

/* From a caller down to the last of its callees. */
static void draw_stem(const LanePage *page, int index)
{
    const ChartStep *steps = page->chart->steps;
    int last = index;
    for (int i = index + 1;
         i < page->columns[steps[index].lane].end && steps[i].depth > steps[index].depth; i++)
        if (steps[i].depth == steps[index].depth + 1)
            last = i;
    if (steps[last].row <= steps[index].row + 1)
        return;
    Area top = page->extents[index], end = page->extents[last];
    int x = (top.x + end.x) / 2 - 2, y = top.y + top.height, corner = (int)middle_of(end);
    canvas_add(page->drawing, (Area){x, y, 1, corner - y}, "", (Pen){.fill = GUIDE_INK});
    canvas_add(page->drawing, (Area){x, corner, MAX(end.x - x, 1), 1}, "",
               (Pen){.fill = GUIDE_INK});
}

/* Continues a shared step's tint from the end of its text to the edge of its lane. */
static void draw_shared_band(const LanePage *page, int index)
{
    const LaneColumn *column = &page->columns[page->chart->steps[index].lane];
    const Area text = page->extents[index];
    const int left = text.x + text.width;
    const Area area = {left, text.y, column->x + column->width - 1 - left, text.height};
    if (area.width > 0)
        drawing_set_tooltip(canvas_add(page->drawing, area, "", (Pen){.fill = SHARED_FILL}),
                            "shared with other requests");
}

/* A line down the left edge of each lane, for as long as the critical path stays in it. */
static void draw_critical_path(const LanePage *page)
{
    const Chart *chart = page->chart;
    g_autofree const ChartStep **by_row = g_new0(const ChartStep *, (size_t)chart->row_count + 1);
    for (int i = 0; i < chart->view->box_count; i++)
        if (chart->steps[i].critical)
            by_row[chart->steps[i].row] = &chart->steps[i];
    for (int first = 0, last; first < chart->row_count; first = last + 1) {
        last = first;
        if (!by_row[first])
            continue;
        const int lane = by_row[first]->lane;
        for (int row = first; row < chart->row_count && (!by_row[row] || by_row[row]->lane == lane);
             row++)
            last = by_row[row] ? row : last;
        const Area area = {page->columns[lane].x - CRITICAL_WIDTH / 2, top_of(page, first),
                           CRITICAL_WIDTH, (last + 1 - first) * CANVAS_LINE - 1};
        drawing_set_tooltip(canvas_add(page->drawing, area, "", (Pen){.fill = CRITICAL_INK}),
                            "critical path");
    }
}

static void draw_times(const LanePage *page)
{
    if (page->margin > 0)
        add_heading(page, (Area){0, page->top + HEADER_HEIGHT, page->margin - 2, HEADER_HEIGHT},
                    "time", (Pen){FAINT_INK, .flags = PEN_RIGHT | PEN_BOLD});
    g_autofree bool *written = g_new0(bool, (size_t)page->chart->row_count);
    for (int i = 0; i < page->drawing->view->box_count; i++) {
        const ChartStep *step = &page->chart->steps[i];
        if (!*step->time || written[step->row])
            continue;
        written[step->row] = true;
        add_heading(page, (Area){0, top_of(page, step->row), page->margin - 2, CANVAS_LINE - 1},
                    step->time, (Pen){FAINT_INK, .flags = PEN_RIGHT});
    }
}

static void draw_repeat(const LanePage *page, const Repeat *repeat)
{
    int x = 0;
    for (int i = repeat->first; i <= repeat->last; i++)
        x = MAX(x, page->extents[i].x + page->extents[i].width + PADDING);
    double top = page->extents[repeat->first].y,
           bottom = page->extents[repeat->last].y + CANVAS_LINE - 1;
    pointf points[] = {{x - 2, top}, {x + 1, top}, {x + 1, bottom}, {x - 2, bottom}};
    if (repeat->first < repeat->last)
        canvas_add_line(page->drawing, points, 4, COUNT_INK);
    g_autofree char *count = g_strdup_printf("×%lld", repeat->count);
    Area area = {x + 1, (int)(top + bottom - CANVAS_LINE + 1) / 2, canvas_text_width(count),
                 CANVAS_LINE - 1};
    drawing_set_tooltip(canvas_add(page->drawing, area, count, (Pen){COUNT_INK, .flags = PEN_BOLD}),
                        "repeated");
    if (repeat->first == repeat->last)
        page->extents[repeat->first].width += area.width + PADDING;
}

static bool share_an_end(const Arrow *taker, const Arrow *arrow)
{
    return taker && (taker->from == arrow->from || taker->to == arrow->to);
}

/* The x of a line down the gap to the left of a column: that of an arrow with the same start or
 * end, or else the one that has been free longest. */
static double take_channel(LaneColumn *column, const Arrow *arrow, int last_row)
{
    int best = 0;
    for (int i = 1; i < CHANNELS && !share_an_end(column->users[best], arrow); i++)
        if (share_an_end(column->users[i], arrow) || column->busy_to[i] < column->busy_to[best])
            best = i;
    column->users[best] = arrow;
    column->busy_to[best] = last_row + 1;
    static const int OFFSETS[CHANNELS] = {0, -CHANNEL_PITCH, CHANNEL_PITCH};
    return column->x - LANE_GAP / 2.0 + OFFSETS[best];
}

static void draw_arrow(LanePage *page, const Arrow *arrow)
{
    const ChartStep *from = &page->chart->steps[arrow->from], *to = &page->chart->steps[arrow->to];
    Area tail = page->extents[arrow->from], head = page->extents[arrow->to];
    bool rightward = from->lane < to->lane;
    pointf start = {from->lane <= to->lane ? tail.x + tail.width : tail.x, middle_of(tail)};
    pointf end = {rightward ? head.x - PADDING : head.x + head.width + PADDING, middle_of(head)};
    Agedge_t *edge = drawing_add_arrow(page->drawing, arrow);
    if (from->row == to->row) {
        canvas_route(edge, (pointf[]){start, end}, 2, true);
        return;
    }
    double x = take_channel(&page->columns[to->lane + !rightward], arrow, to->row);
    canvas_route(edge, (pointf[]){start, {x, start.y}, {x, end.y}, end}, 4, true);
}

bool layout_sequence(Drawing *drawing, GError **error)
{
    const View *view = drawing->view;
    g_autoptr(Chart) chart = chart_read(view, error);
    if (!chart)
        return false;
    g_autofree int *tracks = g_new0(int, (size_t)view->box_count);
    g_autofree Area *extents = g_new0(Area, (size_t)view->box_count);
    LanePage page = {drawing, chart, .tracks = tracks, .extents = extents};
    arrange_columns(&page);

    drawing_set(drawing->graph, "label", "");
    drawing_set(drawing->graph, "outputorder", "nodesfirst");
    page.top = chart_head_draw(drawing, chart, page.width);
    draw_lanes(&page);
    draw_critical_path(&page);
    for (int i = 0; i < view->box_count; i++) {
        draw_step(&page, i);
        if (chart->steps[i].shared)
            draw_shared_band(&page, i);
        if (chart->steps[i].held_to != CHART_NONE)
            draw_span(&page, i);
    }
    for (int i = 0; i < view->box_count; i++)
        draw_stem(&page, i);
    draw_times(&page);
    for (int i = 0; i < view->repeat_count; i++)
        draw_repeat(&page, &view->repeats[i]);
    for (int i = 0; i < view->arrow_count; i++)
        draw_arrow(&page, &view->arrows[i]);
    chart_foot_draw(drawing, chart, top_of(&page, chart->row_count + 1), page.width);
    return drawing_lay_out(drawing, "nop2", error);
}

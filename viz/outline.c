/* A layered drawing of a call tree is as wide as all its leaves together. An outline is only as
 * wide as its depth and one name, and reads in order from the top. Graphviz measures and draws;
 * the places are chosen here, with y growing downward until it is handed over. */
#include "viz/layout.h"

#include "common/fail.h"
#include "viz/style.h"

enum { NO_ROW = -1, MAX_COLUMNS = 8, MAX_CHAIN_DEPTH = 48 };

/* In points. */
enum {
    INDENT = 20,
    TRUNK_INSET = 6,
    HEAD_LENGTH = 6,
    ROW_GAP = 3,
    TALL_ROW_GAP = 11,
    COLUMN_GAP = 24,
    OVERHANG = 10, /* of a line that goes on in the next column */
    BRACKET_GAP = 4,
    DIGIT_WIDTH = 8,
};

typedef struct {
    const Arrow *arrow; /* that leads here; NULL for a root */
    int previous;       /* the sibling before */
    int children, last_child;
    int depth;
    double width, height;
    double reach; /* the width, with any brackets beside it */
    int column;
    double top; /* in the column */
} OutlineRow;

typedef struct {
    int first, end; /* rows */
    double origin;  /* the x of depth 0 */
    double bottom;
} RowColumn;

typedef struct {
    Drawing *drawing;
    OutlineRow *rows;
    int row_count;
    double *bracket_x; /* by repeat, from the column's origin */
    RowColumn columns[MAX_COLUMNS];
    int column_count;
} RowLayout;

static double indent_of(const OutlineRow *row)
{
    return row->depth * INDENT;
}

static double left_of(const RowLayout *outline, const OutlineRow *row)
{
    return outline->columns[row->column].origin + indent_of(row);
}

static double middle_of(const OutlineRow *row)
{
    return row->top + row->height / 2;
}

static bool hangs_straight(const RowLayout *outline, const OutlineRow *row)
{
    return row->arrow && outline->rows[row->arrow->from].depth == row->depth;
}

static bool find_parents(RowLayout *outline, GError **error)
{
    const View *view = outline->drawing->view;
    for (int i = 0; i < view->arrow_count; i++) {
        const Arrow *arrow = &view->arrows[i];
        if (arrow->from >= arrow->to || outline->rows[arrow->to].arrow)
            return fail(error, "arrow %d: in an outline a box has one arrow, from an earlier box",
                        i);
        outline->rows[arrow->to].arrow = arrow;
        outline->rows[arrow->from].children++;
    }
    for (int i = 0; i < outline->row_count; i++) {
        OutlineRow *row = &outline->rows[i];
        row->last_child = row->previous = NO_ROW;
        if (!row->arrow)
            continue;
        OutlineRow *parent = &outline->rows[row->arrow->from];
        row->previous = parent->last_child;
        parent->last_child = i;
        /* A long recursion would otherwise run off the page diagonally. */
        bool chained = parent->children == 1 && parent->depth >= MAX_CHAIN_DEPTH;
        row->depth = parent->depth + !chained;
    }
    return true;
}

static bool measure_boxes(RowLayout *outline, GError **error)
{
    Drawing *drawing = outline->drawing;
    for (int i = 0; i < outline->row_count; i++)
        drawing_setf(drawing->nodes[i], "pos", "0,%d", i);
    if (!drawing_lay_out(drawing, "nop2", error))
        return false;
    for (int i = 0; i < outline->row_count; i++) {
        OutlineRow *row = &outline->rows[i];
        row->reach = row->width = ND_width(drawing->nodes[i]) * POINTS_PER_INCH;
        row->height = ND_height(drawing->nodes[i]) * POINTS_PER_INCH;
    }
    drawing_forget_layout(drawing);
    return true;
}

static int bracket_width(const Repeat *repeat)
{
    return 2 * BRACKET_GAP + DIGIT_WIDTH * g_snprintf(NULL, 0, "x%lld", repeat->count);
}

/* Each bracket stands to the right of all that it spans, earlier brackets included. */
static void make_room_for_brackets(RowLayout *outline)
{
    const View *view = outline->drawing->view;
    for (int r = 0; r < view->repeat_count; r++) {
        const Repeat *repeat = &view->repeats[r];
        double x = 0;
        for (int i = repeat->first; i <= repeat->last; i++)
            x = MAX(x, indent_of(&outline->rows[i]) + outline->rows[i].reach + BRACKET_GAP);
        for (int i = repeat->first; i <= repeat->last; i++)
            outline->rows[i].reach = x + bracket_width(repeat) - indent_of(&outline->rows[i]);
        outline->bracket_x[r] = x;
    }
}

static bool splits_a_repeat(const View *view, int row)
{
    for (int r = 0; r < view->repeat_count; r++)
        if (view->repeats[r].first < row && row <= view->repeats[r].last)
            return true;
    return false;
}

/* The outermost row near an even split, so that few lines go from one column to the next. */
static int choose_break(const RowLayout *outline, int first, int columns_left)
{
    if (columns_left == 1)
        return outline->row_count;
    int length = (outline->row_count - first) / columns_left;
    int best = first + length, best_cost = G_MAXINT;
    for (int i = first + length - length / 6; i <= first + length + length / 6; i++) {
        int cost = 4 * outline->rows[i].depth + abs(i - first - length) +
                   (splits_a_repeat(outline->drawing->view, i) ? length : 0);
        if (cost < best_cost) {
            best = i;
            best_cost = cost;
        }
    }
    return best;
}

/* Stacks a column's rows with its left edge at x, and returns its width. */
static double fill_column(RowLayout *outline, int index, double x)
{
    RowColumn *column = &outline->columns[index];
    double left = G_MAXDOUBLE, right = 0, y = 0;
    for (int i = 0; i < column->first; i++)
        if (outline->rows[i].last_child >= column->first)
            left = MIN(left, indent_of(&outline->rows[i]));
    for (int i = column->first; i < column->end; i++) {
        OutlineRow *row = &outline->rows[i];
        if (i > column->first)
            y += !row->arrow || hangs_straight(outline, row) ? TALL_ROW_GAP : ROW_GAP;
        row->column = index;
        row->top = y;
        y += row->height;
        left = MIN(left, indent_of(row));
        right = MAX(right, indent_of(row) + row->reach);
    }
    column->origin = x - left;
    column->bottom = y;
    return right - left;
}

/* Returns the size of the whole. */
static pointf arrange(RowLayout *outline, int column_count)
{
    pointf size = {0, 0};
    outline->column_count = column_count;
    for (int i = 0, first = 0; i < column_count; i++) {
        RowColumn *column = &outline->columns[i];
        column->first = first;
        column->end = first = choose_break(outline, first, column_count - i);
        size.x += i > 0 ? COLUMN_GAP : 0;
        size.x += fill_column(outline, i, size.x);
        size.y = MAX(size.y, column->bottom);
    }
    return size;
}

static void arrange_for_a_page(RowLayout *outline)
{
    int best = 1;
    double best_ratio = drawing_page_ratio(arrange(outline, 1));
    for (int count = 2; count <= MIN(MAX_COLUMNS, outline->row_count) && best_ratio > 1; count++) {
        double ratio = drawing_page_ratio(arrange(outline, count));
        if (ratio < best_ratio) {
            best = count;
            best_ratio = ratio;
        }
    }
    arrange(outline, best);
}

static void append_point(GString *path, double x, double y)
{
    g_string_append_printf(path, "%.1f,%.1f ", x, -y);
}

/* A straight piece of a Bézier spline, to a point from the one before it. */
static void append_line(GString *path, pointf from, pointf to)
{
    append_point(path, from.x, from.y);
    append_point(path, to.x, to.y);
    append_point(path, to.x, to.y);
}

/* Siblings share one vertical line. Each draws only the part below the previous sibling, or dashes
 * would be filled in by the lines over them. */
static void route_arrow(const RowLayout *outline, const OutlineRow *row)
{
    const OutlineRow *parent = &outline->rows[row->arrow->from];
    const OutlineRow *above = row->previous == NO_ROW ? parent : &outline->rows[row->previous];
    double inset = indent_of(parent) + TRUNK_INSET;
    double y = above == parent ? parent->top + parent->height : middle_of(above);
    g_autoptr(GString) path = g_string_new(NULL);
    for (int i = above->column; i < row->column; i++) {
        const RowColumn *column = &outline->columns[i];
        pointf from = {column->origin + inset, y};
        append_point(path, from.x, from.y);
        append_line(path, from, (pointf){from.x, column->bottom + OVERHANG});
        path->str[path->len - 1] = ';';
        y = -OVERHANG;
    }

    bool straight = hangs_straight(outline, row);
    bool has_head = !outline->drawing->view->boxes[row->arrow->to].stub;
    double head = has_head ? HEAD_LENGTH : 0;
    pointf from = {outline->columns[row->column].origin + inset, y};
    pointf tip =
        straight ? (pointf){from.x, row->top} : (pointf){left_of(outline, row), middle_of(row)};
    pointf corner = {from.x, straight ? tip.y - head : tip.y};
    if (has_head) {
        g_string_append(path, "e,");
        append_point(path, tip.x, tip.y);
    }
    append_point(path, from.x, from.y);
    append_line(path, from, corner);
    if (!straight)
        append_line(path, corner, (pointf){tip.x - head, tip.y});
    drawing_set(drawing_add_arrow(outline->drawing, row->arrow), "pos", g_strchomp(path->str));
}

static void place(Agnode_t *node, double x, double y)
{
    drawing_setf(node, "pos", "%.1f,%.1f", x, -y);
}

static Agnode_t *add_mark(const RowLayout *outline, const char *markup, const char *tooltip)
{
    Agraph_t *graph = outline->drawing->graph;
    g_autofree char *name = g_strdup_printf("mark%d", agnnodes(graph) - outline->row_count);
    Agnode_t *node = agnode(graph, name, true);
    drawing_set(node, "shape", "plain");
    drawing_set(node, "style", "solid");
    drawing_set(node, "tooltip", tooltip);
    drawing_set_label(node, markup);
    return node;
}

/* Draws the part of a bracket that falls in one column. */
static void add_bracket(const RowLayout *outline, int index, const RowColumn *column)
{
    const Repeat *repeat = &outline->drawing->view->repeats[index];
    int first = MAX(repeat->first, column->first), last = MIN(repeat->last, column->end - 1);
    if (first > last)
        return;
    double top = outline->rows[first].top;
    double height = outline->rows[last].top + outline->rows[last].height - top;
    int width = bracket_width(repeat);
    g_autofree char *markup = g_strdup_printf(
        "<TABLE BORDER=\"0\" CELLSPACING=\"0\" CELLPADDING=\"0\"><TR>"
        "<TD BORDER=\"1\" SIDES=\"R%s%s\" COLOR=\"" COUNT_INK "\" WIDTH=\"%d\" HEIGHT=\"%d\"></TD>"
        "<TD WIDTH=\"%d\"><FONT COLOR=\"" COUNT_INK "\"><B>×%lld</B></FONT></TD></TR></TABLE>",
        first == repeat->first ? "T" : "", last == repeat->last ? "B" : "", BRACKET_GAP,
        (int)height, width - BRACKET_GAP, repeat->count);
    place(add_mark(outline, markup, "repeated"),
          column->origin + outline->bracket_x[index] + width / 2.0, top + height / 2);
}

static void add_continuation(const RowLayout *outline, const RowColumn *column)
{
    const OutlineRow *row = &outline->rows[column->first];
    if (row->arrow)
        place(add_mark(outline, "<FONT " FAINT_FONT ">(continued)</FONT>", "continued"),
              left_of(outline, row) + 2 * INDENT, -OVERHANG);
}

bool layout_outline(Drawing *drawing, GError **error)
{
    const View *view = drawing->view;
    if (view->box_count == 0)
        return drawing_lay_out(drawing, "dot", error);

    g_autofree OutlineRow *rows = g_new0(OutlineRow, (size_t)view->box_count);
    g_autofree double *bracket_x = g_new0(double, (size_t)view->repeat_count);
    RowLayout outline = {drawing, rows, view->box_count, bracket_x, .column_count = 0};
    if (!find_parents(&outline, error) || !measure_boxes(&outline, error))
        return false;
    make_room_for_brackets(&outline);
    arrange_for_a_page(&outline);

    for (int i = 0; i < view->box_count; i++) {
        const OutlineRow *row = &rows[i];
        place(drawing->nodes[i], left_of(&outline, row) + row->width / 2, middle_of(row));
        if (row->arrow)
            route_arrow(&outline, row);
    }
    for (int i = 0; i < outline.column_count; i++) {
        add_continuation(&outline, &outline.columns[i]);
        for (int r = 0; r < view->repeat_count; r++)
            add_bracket(&outline, r, &outline.columns[i]);
    }
    return drawing_lay_out(drawing, "nop2", error);
}

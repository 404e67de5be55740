#include "graphsh/shell/table.h"

#include "graphsh/format/decimal.h"
#include "graphsh/format/label.h"
#include "graphsh/model/progress.h"
#include "graphsh/profile/prices.h"
#include "graphsh/shell/console.h"
#include "graphsh/shell/csv.h"

#include <string.h>

enum {
    GUTTER = 2,
    /* In a file, a longer cell, such as a template's name, pushes only its own row out of line. */
    MAX_COLUMN_WIDTH = 60,
    /* On a terminal, text is wrapped within its column. */
    MIN_WRAPPED_WIDTH = 14,
    MAX_CELL_LINES = 4,
};

static json_t *texts_json(const char *const *texts)
{
    json_t *list = json_array();
    for (; *texts; texts++)
        json_array_append_new(list, json_string(*texts));
    return list;
}

static json_t *cell_json(const Cell *cell)
{
    switch (cell->kind) {
    case CELL_INTEGER:
    case CELL_DURATION:
        return json_integer((json_int_t)cell->integer);
    case CELL_REAL:
    case CELL_COST:
        return json_real(cell->real);
    case CELL_TEXT:
        return json_string(cell->text);
    case CELL_TEXTS:
        return texts_json(cell->texts);
    case CELL_FLAG:
        return json_boolean(cell->flag);
    default:
        return json_null();
    }
}

/* Returns its width. */
static size_t format_cell(const Cell *cell, GString *text)
{
    g_string_truncate(text, 0);
    if (cell->shown) {
        text_append_visible(text, cell->shown);
        return text_width(text->str);
    }
    switch (cell->kind) {
    case CELL_INTEGER:
        text_append_decimal(text, cell->integer, 0);
        return text->len;
    case CELL_DURATION:
        label_append_duration(text, cell->integer);
        break;
    case CELL_REAL:
        g_string_append_printf(text, "%.2f", cell->real);
        break;
    case CELL_COST: {
        g_autofree char *cost = prices_spell(cell->real, PRICES_USUAL_DIGITS);
        g_string_append(text, cost);
        break;
    }
    case CELL_TEXT:
        text_append_visible(text, cell->text);
        break;
    case CELL_FLAG:
        g_string_append(text, cell->flag ? "yes" : "no");
        break;
    default:
        g_string_append_c(text, '-');
    }
    return text_width(text->str);
}

static size_t count_columns(const Table *table)
{
    size_t count = 0;
    while (count < TABLE_MAX_COLUMNS && table->columns[count].name)
        count++;
    return count;
}

static void fill_row(const Table *table, size_t row, Cell *cells)
{
    progress_advance(row);
    table->fill(table->data, row, cells);
}

static void print_json_rows(const Table *table)
{
    size_t columns = count_columns(table);
    text_print("[");
    for (size_t row = 0; row < table->rows && !text_is_unwanted(); row++) {
        Cell cells[TABLE_MAX_COLUMNS];
        fill_row(table, row, cells);
        json_t *object = json_object();
        for (size_t i = 0; i < columns; i++)
            json_object_set_new_nocheck(object, table->columns[i].name, cell_json(&cells[i]));
        text_print(row > 0 ? "," : "");
        text_print_json(object);
    }
    text_print("]\n");
}

static void append_csv_cell(GString *line, const Cell *cell)
{
    if (cell->kind == CELL_TEXT) {
        csv_append_text(line, cell->text);
    } else if (cell->kind == CELL_INTEGER || cell->kind == CELL_DURATION) {
        text_append_decimal(line, cell->integer, 0);
        g_string_append_c(line, ',');
    } else if (cell->kind == CELL_FLAG) {
        g_string_append(line, cell->flag ? "true," : "false,");
    } else {
        json_auto_t *value = cell_json(cell);
        csv_append_value(line, value);
    }
}

static void print_csv_rows(const Table *table)
{
    size_t columns = count_columns(table);
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t i = 0; i < columns; i++)
        csv_append_text(line, table->columns[i].name);
    csv_print_line(line);
    for (size_t row = 0; row < table->rows && !text_is_unwanted(); row++) {
        Cell cells[TABLE_MAX_COLUMNS];
        fill_row(table, row, cells);
        for (size_t i = 0; i < columns; i++)
            append_csv_cell(line, &cells[i]);
        csv_print_line(line);
    }
}

/* A column that is shown as text. */
typedef struct {
    size_t index; /* in the table */
    char *heading;
    bool is_numeric;
    size_t width, least_width;
    GString *cell; /* of the current row */
    size_t cell_width;
} TextColumn;

typedef struct {
    const Table *table;
    TextColumn lanes[TABLE_MAX_COLUMNS], *end;
    TextColumn *below;   /* from here on they do not fit, and go under each row as heading=value */
    size_t screen_width; /* 0 if there is no screen */
    GString *line;
} TableLayout;

static void layout_init(TableLayout *layout, const Table *table)
{
    *layout =
        (TableLayout){.table = table, .screen_width = console_width(), .line = g_string_new(NULL)};
    layout->end = layout->lanes;
    for (size_t i = 0; i < count_columns(table); i++) {
        const TableColumn *column = &table->columns[i];
        if (column->flags & COLUMN_JSON_ONLY)
            continue;
        /* A duration brings its own unit. */
        size_t length = strlen(column->name);
        length -= g_str_has_suffix(column->name, "_ns") ? strlen("_ns") : 0;
        *layout->end++ = (TextColumn){.index = i,
                                      .heading = g_strndup(column->name, length),
                                      .is_numeric = column->flags & COLUMN_NUMERIC,
                                      .cell = g_string_new(NULL)};
    }
    layout->below = layout->end;
}

static void layout_clear(TableLayout *layout)
{
    for (TextColumn *lane = layout->lanes; lane < layout->end; lane++) {
        g_free(lane->heading);
        g_string_free(lane->cell, true);
    }
    g_string_free(layout->line, true);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TableLayout, layout_clear)

static void load_headings(TableLayout *layout)
{
    for (TextColumn *lane = layout->lanes; lane < layout->end; lane++)
        lane->cell_width = format_cell(&TEXT_CELL(lane->heading), lane->cell);
}

static void load_row(TableLayout *layout, size_t row)
{
    Cell cells[TABLE_MAX_COLUMNS];
    fill_row(layout->table, row, cells);
    for (TextColumn *lane = layout->lanes; lane < layout->end; lane++)
        lane->cell_width = format_cell(&cells[lane->index], lane->cell);
}

static void measure(TableLayout *layout)
{
    size_t limit = layout->screen_width ?: MAX_COLUMN_WIDTH;
    for (size_t row = 0; row < layout->table->rows && !text_is_unwanted(); row++) {
        load_row(layout, row);
        for (TextColumn *lane = layout->lanes; lane < layout->end; lane++)
            lane->width = MAX(lane->width, MIN(lane->cell_width, limit));
    }
    for (TextColumn *lane = layout->lanes; lane < layout->end; lane++) {
        size_t heading = text_width(lane->heading);
        lane->width = MAX(lane->width, heading);
        lane->least_width =
            lane->is_numeric ? lane->width : MIN(lane->width, MAX(heading, MIN_WRAPPED_WIDTH));
    }
}

static size_t row_width(const TableLayout *layout, bool at_least)
{
    size_t total = 0;
    for (const TextColumn *lane = layout->lanes; lane < layout->below; lane++)
        total += (at_least ? lane->least_width : lane->width) + (total > 0 ? GUTTER : 0);
    return total;
}

/* The last text column is moved first, since figures gain most from being aligned. */
static void move_one_below(TableLayout *layout)
{
    TextColumn *chosen = --layout->below;
    while (chosen > layout->lanes && chosen->is_numeric)
        chosen--;
    if (chosen == layout->lanes)
        return;
    TextColumn moved = *chosen;
    memmove(chosen, chosen + 1, (size_t)(layout->below - chosen) * sizeof moved);
    *layout->below = moved;
}

static void fit_to_screen(TableLayout *layout)
{
    while (layout->below > layout->lanes + 1 && row_width(layout, true) > layout->screen_width)
        move_one_below(layout);
    while (row_width(layout, false) > layout->screen_width) {
        TextColumn *widest = NULL;
        for (TextColumn *lane = layout->lanes; lane < layout->below; lane++)
            if (lane->width > lane->least_width && (!widest || lane->width > widest->width))
                widest = lane;
        if (!widest)
            return;
        widest->width--;
    }
}

/* Moves one line of the cell to `line`. */
static void append_cell_line(const TableLayout *layout, TextColumn *lane)
{
    GString *line = layout->line, *cell = lane->cell;
    size_t padding = lane->width - MIN(lane->width, lane->cell_width);
    size_t length = cell->len;
    if (layout->screen_width && lane->cell_width > lane->width) {
        length = text_break(cell->str, lane->width);
        padding = lane->width - MIN(lane->width, lane->cell_width - text_width(cell->str + length));
    }
    text_append_spaces(line, lane->is_numeric ? padding : 0);
    g_string_append_len(line, cell->str, (gssize)length);
    text_append_spaces(line, lane->is_numeric ? GUTTER : GUTTER + padding);
    g_string_erase(cell, 0, (gssize)(length + strspn(cell->str + length, " ")));
    lane->cell_width = text_width(cell->str);
}

static void print_row(TableLayout *layout, void (*print)(const char *text))
{
    for (TextColumn *lane = layout->lanes; layout->screen_width && lane < layout->below; lane++) {
        text_shorten(lane->cell, MAX_CELL_LINES * lane->width);
        lane->cell_width = text_width(lane->cell->str);
    }
    for (bool has_more = true; has_more;) {
        has_more = false;
        g_string_truncate(layout->line, 0);
        for (TextColumn *lane = layout->lanes; lane < layout->below; lane++) {
            append_cell_line(layout, lane);
            has_more |= lane->cell->len > 0;
        }
        print(g_strchomp(layout->line->str));
        text_print("\n");
    }
}

static void print_below_row(const TableLayout *layout)
{
    size_t indent = MIN(layout->lanes[0].width, MIN_WRAPPED_WIDTH), column = 0;
    for (const TextColumn *lane = layout->below; lane < layout->end; lane++) {
        size_t label = GUTTER + text_width(lane->heading) + strlen("=");
        size_t room = MAX(layout->screen_width, indent + label + 1) - indent - label;
        text_shorten(lane->cell, room);
        size_t width = label + text_width(lane->cell->str);
        if (column > 0 && column + width > layout->screen_width) {
            text_print("\n");
            column = 0;
        }
        (void)printf("%*s%s=%s", (int)(column ? GUTTER : indent + GUTTER), "", lane->heading,
                     lane->cell->str);
        column = (column ?: indent) + width;
    }
    if (column > 0)
        text_print("\n");
}

static void print_text_rows(const Table *table)
{
    g_auto(TableLayout) layout;
    layout_init(&layout, table);
    progress_begin("measuring columns", table->rows);
    measure(&layout);
    progress_begin("writing rows", table->rows);
    if (layout.screen_width)
        fit_to_screen(&layout);
    load_headings(&layout);
    print_row(&layout, text_print_heading);
    for (size_t row = 0; row < table->rows && !text_is_unwanted(); row++) {
        load_row(&layout, row);
        print_row(&layout, text_print);
        print_below_row(&layout);
        const char *remark = table->remark ? table->remark(table->data, row) : NULL;
        if (remark)
            text_print_line("%s", remark);
    }
}

void table_print(const Table *table)
{
    progress_begin("writing rows", table->rows);
    if (text_format() == FORMAT_JSON)
        print_json_rows(table);
    else if (text_format() == FORMAT_CSV)
        print_csv_rows(table);
    else
        print_text_rows(table);
    progress_begin(NULL, 0);
}

void table_print_record(const Field *fields, size_t count)
{
    if (text_wants_json()) {
        json_t *object = json_object();
        for (size_t i = 0; i < count; i++)
            json_object_set_new(object, fields[i].name, cell_json(&fields[i].value));
        table_print_json(object);
        return;
    }
    size_t width = 0;
    for (size_t i = 0; i < count; i++)
        width = MAX(width, strlen(fields[i].name));
    g_autoptr(GString) value = g_string_new(NULL);
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t i = 0; i < count; i++) {
        format_cell(&fields[i].value, value);
        g_string_printf(line, "%-*s%s\n", (int)(width + GUTTER), fields[i].name, value->str);
        text_print(line->str);
    }
}

void table_print_json(json_t *value)
{
    if (text_format() == FORMAT_CSV) {
        csv_print_json(value);
        return;
    }
    text_print_json(value);
    text_print("\n");
}

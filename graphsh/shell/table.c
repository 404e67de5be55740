#include "graphsh/shell/table.h"

#include "graphsh/shell/text.h"

#include <inttypes.h>
#include <string.h>

/* A longer cell, such as a template's name, pushes only its own row out of line. */
enum { MAX_COLUMN_WIDTH = 60, GUTTER = 2 };

static json_t *cell_json(const Cell *cell)
{
    switch (cell->kind) {
    case CELL_INTEGER:
    case CELL_DURATION:
        return json_integer((json_int_t)cell->integer);
    case CELL_REAL:
        return json_real(cell->real);
    case CELL_TEXT:
        return json_string(cell->text);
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
        g_string_append_printf(text, "%" PRIu64, cell->integer);
        break;
    case CELL_DURATION:
        text_append_duration(text, cell->integer);
        break;
    case CELL_REAL:
        g_string_append_printf(text, "%.2f", cell->real);
        break;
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

static void print_json_rows(const Table *table)
{
    size_t columns = count_columns(table);
    text_print("[");
    for (size_t row = 0; row < table->rows && !text_is_unwanted(); row++) {
        Cell cells[TABLE_MAX_COLUMNS];
        table->fill(table->data, row, cells);
        json_t *object = json_object();
        for (size_t i = 0; i < columns; i++)
            json_object_set_new_nocheck(object, table->columns[i].name, cell_json(&cells[i]));
        text_print(row > 0 ? "," : "");
        text_print_json(object);
    }
    text_print("]\n");
}

static void append_spaces(GString *line, size_t count)
{
    while (count-- > 0)
        g_string_append_c(line, ' ');
}

typedef struct {
    const Table *table;
    size_t columns;
    size_t widths[TABLE_MAX_COLUMNS];
    GString *cell, *line;
} Layout;

static void widen_columns(Layout *layout, const Cell *cells)
{
    for (size_t i = 0; i < layout->columns; i++) {
        if (layout->table->columns[i].flags & COLUMN_JSON_ONLY)
            continue;
        size_t width = format_cell(&cells[i], layout->cell);
        layout->widths[i] = MAX(layout->widths[i], MIN(width, MAX_COLUMN_WIDTH));
    }
}

static void print_row(Layout *layout, const Cell *cells)
{
    GString *line = g_string_truncate(layout->line, 0);
    for (size_t i = 0; i < layout->columns; i++) {
        uint32_t flags = layout->table->columns[i].flags;
        if (flags & COLUMN_JSON_ONLY)
            continue;
        size_t width = format_cell(&cells[i], layout->cell);
        size_t padding = layout->widths[i] > width ? layout->widths[i] - width : 0;
        append_spaces(line, flags & COLUMN_NUMERIC ? padding : 0);
        g_string_append(line, layout->cell->str);
        append_spaces(line, flags & COLUMN_NUMERIC ? GUTTER : GUTTER + padding);
    }
    text_print(g_strchomp(line->str));
    text_print("\n");
}

static void visit_rows(Layout *layout, void (*visit)(Layout *layout, const Cell *cells))
{
    const Table *table = layout->table;
    Cell cells[TABLE_MAX_COLUMNS];
    g_autoptr(GStringChunk) headings = g_string_chunk_new(256);
    for (size_t i = 0; i < layout->columns; i++) {
        /* A duration brings its own unit. */
        const char *name = table->columns[i].name;
        gssize length = g_str_has_suffix(name, "_ns") ? (gssize)(strlen(name) - strlen("_ns")) : -1;
        cells[i] = TEXT_CELL(g_string_chunk_insert_len(headings, name, length));
    }
    visit(layout, cells);
    for (size_t row = 0; row < table->rows && !text_is_unwanted(); row++) {
        table->fill(table->data, row, cells);
        visit(layout, cells);
    }
}

void table_print(const Shell *shell, const Table *table)
{
    if (shell_wants_json(shell)) {
        print_json_rows(table);
        return;
    }
    g_autoptr(GString) cell = g_string_new(NULL);
    g_autoptr(GString) line = g_string_new(NULL);
    Layout layout = {.table = table, .columns = count_columns(table), .cell = cell, .line = line};
    visit_rows(&layout, widen_columns);
    visit_rows(&layout, print_row);
}

void table_print_record(const Shell *shell, const Field *fields, size_t count)
{
    if (shell_wants_json(shell)) {
        json_t *object = json_object();
        for (size_t i = 0; i < count; i++)
            json_object_set_new(object, fields[i].name, cell_json(&fields[i].value));
        shell_print_json(object);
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

/* Prints rows of data as aligned text that fits the terminal, as one JSON value, or as CSV. Rows
 * are asked for one at a time, perhaps twice, so a table of millions takes no memory. */
#pragma once

#include "graphsh/shell/text.h"

enum { TABLE_MAX_COLUMNS = 28 };

typedef enum {
    COLUMN_NUMERIC = 1 << 0,   /* aligned to the right */
    COLUMN_JSON_ONLY = 1 << 1, /* and CSV */
} ColumnFlags;

typedef struct {
    const char *name; /* the heading, and the JSON field */
    uint32_t flags;   /* ColumnFlags */
} TableColumn;

typedef enum {
    CELL_NULL,
    CELL_INTEGER,
    CELL_DURATION,
    CELL_REAL,
    CELL_COST,
    CELL_TEXT,
    CELL_TEXTS, /* a list, which needs `shown` */
    CELL_FLAG
} CellKind;

typedef struct {
    CellKind kind;
    union {
        uint64_t integer;
        double real;
        const char *text;         /* UTF-8, and valid until the next row is asked for */
        const char *const *texts; /* likewise, and ending with NULL */
        bool flag;
    };
    const char *shown; /* or NULL: what aligned text has in place of the value */
} Cell;

#define NULL_CELL ((Cell){.kind = CELL_NULL})
#define INTEGER_CELL(value) ((Cell){.kind = CELL_INTEGER, .integer = (value)})
/* Nanoseconds in JSON, and in text the unit that suits. Its column's name ends in _ns. */
#define DURATION_CELL(value) ((Cell){.kind = CELL_DURATION, .integer = (value)})
#define REAL_CELL(value) ((Cell){.kind = CELL_REAL, .real = (value)})
/* A cost can be of any magnitude, so text shows only its leading digits. */
#define COST_CELL(value) ((Cell){.kind = CELL_COST, .real = (value)})
#define TEXT_CELL(value) ((Cell){.kind = CELL_TEXT, .text = (value)})
#define FIGURE_CELL(value, text) ((Cell){.kind = CELL_REAL, .real = (value), .shown = (text)})
#define FLAG_CELL(value) ((Cell){.kind = CELL_FLAG, .flag = (value)})

static inline Cell text_cell_or_null(const char *text)
{
    return text_or_null(text) ? TEXT_CELL(text) : NULL_CELL;
}

/* Keeps a text for a cell in `texts`, which takes it over. */
static inline const char *table_keep(GPtrArray *texts, char *text)
{
    g_ptr_array_add(texts, text);
    return text;
}

typedef struct {
    TableColumn columns[TABLE_MAX_COLUMNS];
    size_t rows;
    void (*fill)(const void *data, size_t row, Cell *cells); /* one cell for each column */
    const void *data;
    /* If not NULL, gives a line that aligned text has beneath the row. */
    const char *(*remark)(const void *data, size_t row);
} Table;

/* In JSON, an array of objects. */
void table_print(const Table *table);

typedef struct {
    const char *name;
    Cell value;
} Field;

/* One thing's fields: a line each or, in JSON, one object. */
void table_print_record(const Field *fields, size_t count);

/* Prints a value on one line of stdout, or as CSV, and takes it over. */
void table_print_json(json_t *value);

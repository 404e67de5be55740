/* The tables of `requests`. In text, each ends with what its marks mean. */
#pragma once

#include "graphsh/requests/request_selection.h"
#include "graphsh/shell/table.h"

/* Each prints at most `limit` rows. */
void request_tables_print_requests(Context *context, const GArray *selection, uint32_t limit);
void request_tables_print_shapes(Context *context, const GArray *summaries, uint32_t limit);
void request_tables_print_operations(Context *context, const GArray *summaries, uint32_t limit);

/* A row of the first of those that outlasts its tree, with the options that load its window. */
typedef struct RequestRow RequestRow;

RequestRow *request_row_new(Context *context, RequestId id, const char *window);
void request_row_free(RequestRow *row);
void request_tables_print_rows(const GPtrArray *rows);

/* For a column of the time that the recorder took. */
Cell recorder_cell(uint64_t stalled_ns);

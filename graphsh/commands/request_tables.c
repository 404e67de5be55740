#include "graphsh/commands/request_tables.h"

#include "graphsh/commands/figures.h"
#include "graphsh/commands/request_notes.h"
#include "graphsh/format/label.h"
#include "graphsh/requests/critical.h"

#include <string.h>
#include <time.h>

static const char *const ARRIVAL_NAMES[] = {[ARRIVAL_READ] = "read",
                                            [ARRIVAL_POLL] = "poll",
                                            [ARRIVAL_KERNEL] = "kernel",
                                            [ARRIVAL_SEND] = "send"};

/* The texts of the current row's cells. */
typedef struct {
    char date_and_time[sizeof "-2147483648-01-01T00:00:00.000000+0000"];
    char time[sizeof "00:00:00.000000"];
    char threads[sizeof "4294967295+?"];
    char doubt_marks[REQUEST_DOUBT_COUNT * sizeof "?32"];
    const char *doubts[REQUEST_DOUBT_COUNT + 1];
    BoundText latencies[4];
} RowTexts;

typedef struct {
    Context *context;
    const GArray *rows; /* RequestId or ShapeSummary */
    RowTexts *texts;
} RequestListing;

Cell recorder_cell(uint64_t stalled_ns)
{
    Cell cell = DURATION_CELL(stalled_ns);
    cell.shown = stalled_ns ? NULL : "-";
    return cell;
}

static const TreeThread *server_of(Context *context, const Request *request)
{
    return tree_thread(context->tree, tree_thread_of(context->tree, request->first_read));
}

/* By the wall clock of the server's host, as its log has it, and in this machine's time zone. */
static Cell time_cell(const TreeThread *server, uint64_t time_ns, RowTexts *texts)
{
    const uint64_t wall_us =
        (trace_host(server->trace)->realtime_ns + time_ns - server->origin_ns) / 1000;
    const time_t seconds = (time_t)(wall_us / G_USEC_PER_SEC);
    struct tm local;
    char date[sizeof "-2147483648-01-01"], zone[sizeof "+0000"];
    if (!localtime_r(&seconds, &local) || !strftime(date, sizeof date, "%F", &local) ||
        !strftime(zone, sizeof zone, "%z", &local))
        return NULL_CELL;
    g_snprintf(texts->time, sizeof texts->time, "%02d:%02d:%02d.%06u", local.tm_hour, local.tm_min,
               local.tm_sec, (unsigned)(wall_us % G_USEC_PER_SEC));
    g_snprintf(texts->date_and_time, sizeof texts->date_and_time, "%sT%s%.3s:%s", date, texts->time,
               zone, zone + 3);
    return (Cell){.kind = CELL_TEXT, .text = texts->date_and_time, .shown = texts->time};
}

static Cell threads_cell(const Request *request, RowTexts *texts)
{
    Cell cell = INTEGER_CELL(request->threads);
    if (request->may_be_partial) {
        g_snprintf(texts->threads, sizeof texts->threads, "%u+?", request->threads);
        cell.shown = texts->threads;
    }
    return cell;
}

static Cell doubts_cell(RequestDoubts doubts, RowTexts *texts)
{
    const char **text = texts->doubts;
    char *mark = texts->doubt_marks;
    for (RequestDoubt doubt = 0; doubt < REQUEST_DOUBT_COUNT; doubt++) {
        if (doubts & request_doubt_bit(doubt)) {
            *text++ = request_doubt_text(doubt);
            mark += g_snprintf(mark, sizeof " ?32", "%s?%u", mark == texts->doubt_marks ? "" : " ",
                               doubt + 1);
        }
    }
    *text = NULL;
    return (Cell){
        .kind = CELL_TEXTS, .texts = texts->doubts, .shown = doubts ? texts->doubt_marks : "-"};
}

static Cell margin_cell(const Request *request)
{
    Cell cell = DURATION_CELL(request_margin_ns(request));
    cell.shown = request_has_margin(request) ? NULL : "-";
    return cell;
}

static Cell status_cell(const Request *request)
{
    Cell cell = text_cell_or_null(request->status);
    cell.shown = request->one_way ? "one-way" : NULL;
    return cell;
}

static void fill_request(const void *data, size_t row, Cell *cells)
{
    const RequestListing *listing = data;
    Context *context = listing->context;
    const RequestId id = g_array_index(listing->rows, RequestId, row);
    const Request *request = requests_get(context_requests(context), id);
    const TreeThread *server = server_of(context, request);
    const End *end = request->root == NO_ID
                         ? channels_end(context_channels(context), request->connection)
                         : NULL;
    *cells++ = INTEGER_CELL(id);
    *cells++ = time_cell(server, request->start_ns, listing->texts);
    *cells++ = TEXT_CELL(label_process(context->tree, server));
    *cells++ = INTEGER_CELL(server->pid);
    *cells++ = text_cell_or_null(request->protocol);
    *cells++ = text_cell_or_null(request->operation);
    *cells++ = status_cell(request);
    *cells++ = FLAG_CELL(request->one_way);
    *cells++ = end ? text_cell_or_null(end->local) : NULL_CELL;
    *cells++ = end ? text_cell_or_null(end->remote) : NULL_CELL;
    *cells++ = end ? INTEGER_CELL(request->bytes_in) : NULL_CELL;
    *cells++ = end ? INTEGER_CELL(request->bytes_out) : NULL_CELL;
    *cells++ = INTEGER_CELL(request->start_ns);
    *cells++ = TEXT_CELL(end ? ARRIVAL_NAMES[request->arrival] : "call");
    *cells++ = figures_mark_bounds(DURATION_CELL(request_latency_ns(request)), request->bounds,
                                   listing->texts->latencies);
    *cells++ = text_cell_or_null(duration_bounds_name(request->bounds));
    *cells++ = margin_cell(request);
    *cells++ = recorder_cell(critical_stalled_ns(context, id));
    *cells++ = threads_cell(request, listing->texts);
    *cells++ = FLAG_CELL(request->may_be_partial);
    *cells++ = INTEGER_CELL(shapes_of(context_shapes(context), id));
    *cells++ = request->parent == NO_ID ? NULL_CELL : INTEGER_CELL(request->parent);
    *cells++ = INTEGER_CELL(request->first_read);
    *cells++ = INTEGER_CELL(request->last_write);
    *cells = doubts_cell(request->doubts, listing->texts);
}

static void print_key(RequestDoubts doubts, bool has_margin)
{
    if (text_wants_json())
        return;
    if (has_margin)
        text_print_line("The margin is how much longer a request may have taken.");
    for (RequestDoubt doubt = 0; doubt < REQUEST_DOUBT_COUNT; doubt++)
        if (doubts & request_doubt_bit(doubt))
            text_print_line("?%u In doubt: %s.", doubt + 1, request_doubt_text(doubt));
}

static const Table REQUEST_TABLE = {
    .columns = {{"id", COLUMN_NUMERIC},
                {"time", COLUMN_NUMERIC},
                {"program", 0},
                {"pid", COLUMN_NUMERIC},
                {"protocol", COLUMN_JSON_ONLY},
                {"operation", 0},
                {"status", 0},
                {"one_way", COLUMN_JSON_ONLY},
                {"server", COLUMN_JSON_ONLY},
                {"client", 0},
                {"bytes_in", COLUMN_NUMERIC},
                {"bytes_out", COLUMN_NUMERIC},
                {"start_ns", COLUMN_JSON_ONLY},
                {"arrival", COLUMN_JSON_ONLY},
                {"duration_ns", COLUMN_NUMERIC},
                {"bound", COLUMN_JSON_ONLY},
                {"margin_ns", COLUMN_NUMERIC},
                {"recorder_ns", COLUMN_NUMERIC},
                {"threads", COLUMN_NUMERIC},
                {"partial", COLUMN_JSON_ONLY},
                {"shape", COLUMN_NUMERIC},
                {"parent", COLUMN_NUMERIC},
                {"first_read", COLUMN_JSON_ONLY},
                {"last_write", COLUMN_JSON_ONLY},
                {"doubts", 0}},
};

void request_tables_print_requests(Context *context, const GArray *selection, uint32_t limit)
{
    const RequestListing listing = {context, selection, &(RowTexts){.time = ""}};
    Table table = REQUEST_TABLE;
    table.rows = MIN(selection->len, limit);
    table.fill = fill_request;
    table.data = &listing;
    table_print(&table);
    RequestDoubts doubts = 0;
    bool has_margin = false;
    for (size_t row = 0; row < table.rows; row++) {
        const Request *request =
            requests_get(context_requests(context), g_array_index(selection, RequestId, row));
        doubts |= request->doubts;
        has_margin |= request_has_margin(request);
    }
    print_key(doubts, has_margin);
}

struct RequestRow {
    Cell cells[TABLE_MAX_COLUMNS];
    RowTexts texts;
    GStringChunk *strings;
    RequestDoubts doubts;
    bool has_margin;
};

static size_t window_column(void)
{
    size_t column = 0;
    while (REQUEST_TABLE.columns[column].name)
        column++;
    return column;
}

RequestRow *request_row_new(Context *context, RequestId id, const char *window)
{
    const Request *request = requests_get(context_requests(context), id);
    RequestRow *row = g_new(RequestRow, 1);
    *row = (RequestRow){.strings = g_string_chunk_new(256),
                        .doubts = request->doubts,
                        .has_margin = request_has_margin(request)};
    g_autoptr(GArray) ids = g_array_append_val(ARRAY_OF(RequestId), id);
    fill_request(&(RequestListing){context, ids, &row->texts}, 0, row->cells);
    row->cells[window_column()] = TEXT_CELL(window);
    for (Cell *cell = row->cells; cell <= row->cells + window_column(); cell++)
        if (cell->kind == CELL_TEXT)
            cell->text = g_string_chunk_insert(row->strings, cell->text);
    return row;
}

void request_row_free(RequestRow *row)
{
    g_string_chunk_free(row->strings);
    g_free(row);
}

static void fill_kept_row(const void *data, size_t row, Cell *cells)
{
    const RequestRow *kept = ((const GPtrArray *)data)->pdata[row];
    memcpy(cells, kept->cells, (window_column() + 1) * sizeof *cells);
}

void request_tables_print_rows(const GPtrArray *rows)
{
    Table table = REQUEST_TABLE;
    table.columns[window_column()] = (TableColumn){"window", 0};
    table.rows = rows->len;
    table.fill = fill_kept_row;
    table.data = rows;
    table_print(&table);
    RequestDoubts doubts = 0;
    bool has_margin = false;
    for (guint i = 0; i < rows->len; i++) {
        doubts |= ((const RequestRow *)rows->pdata[i])->doubts;
        has_margin |= ((const RequestRow *)rows->pdata[i])->has_margin;
    }
    print_key(doubts, has_margin);
    if (rows->len > 0 && !text_wants_json())
        text_print_line("Each id and shape is valid only in its window. To load that, give graphsh "
                        "those options.");
}

static Cell *fill_latencies(const ShapeSummary *summary, RowTexts *texts, Cell *cells)
{
    const uint64_t latencies_ns[] = {summary->p50_ns, summary->p90_ns, summary->p99_ns,
                                     summary->max_ns};
    for (size_t i = 0; i < G_N_ELEMENTS(latencies_ns); i++)
        *cells++ = figures_mark_bounds(DURATION_CELL(latencies_ns[i]), summary->bounds,
                                       &texts->latencies[i]);
    return cells;
}

static void fill_operation(const void *data, size_t row, Cell *cells)
{
    const RequestListing *listing = data;
    const ShapeSummary *summary = &g_array_index(listing->rows, ShapeSummary, row);
    const Request *typical = requests_get(context_requests(listing->context), summary->typical);
    *cells++ = TEXT_CELL(label_process_of(listing->context->tree, typical->first_read));
    *cells++ = text_cell_or_null(typical->operation);
    *cells++ = INTEGER_CELL(summary->count);
    fill_latencies(summary, listing->texts, cells);
}

void request_tables_print_operations(Context *context, const GArray *summaries, uint32_t limit)
{
    table_print(&(Table){
        .columns = {{"program", 0},
                    {"operation", 0},
                    {"count", COLUMN_NUMERIC},
                    {"p50_ns", COLUMN_NUMERIC},
                    {"p90_ns", COLUMN_NUMERIC},
                    {"p99_ns", COLUMN_NUMERIC},
                    {"max_ns", COLUMN_NUMERIC}},
        .rows = MIN(summaries->len, limit),
        .fill = fill_operation,
        .data = &(RequestListing){context, summaries, &(RowTexts){.time = ""}},
    });
}

static void fill_shape(const void *data, size_t row, Cell *cells)
{
    const RequestListing *listing = data;
    Context *context = listing->context;
    const ShapeSummary *summary = &g_array_index(listing->rows, ShapeSummary, row);
    const Shape *shape = shapes_get(context_shapes(context), summary->shape);
    const Request *typical = requests_get(context_requests(context), summary->typical);
    *cells++ = INTEGER_CELL(summary->shape);
    *cells++ = TEXT_CELL(label_process_of(context->tree, typical->first_read));
    *cells++ = text_cell_or_null(typical->protocol);
    *cells = text_cell_or_null(typical->operation);
    cells++->shown = shape->is_start_up ? "(start-up)" : NULL;
    *cells++ = FLAG_CELL(shape->is_start_up);
    *cells++ = INTEGER_CELL(summary->count);
    *cells++ = INTEGER_CELL(summary->doubtful);
    *cells++ = threads_cell(typical, listing->texts);
    *cells++ = FLAG_CELL(typical->may_be_partial);
    cells = fill_latencies(summary, listing->texts, cells);
    *cells++ = text_cell_or_null(duration_bounds_name(summary->bounds));
    *cells++ = INTEGER_CELL(summary->typical);
    *cells = shape->distinguishing_function == NO_ID
                 ? NULL_CELL
                 : TEXT_CELL(tree_function(context->tree, shape->distinguishing_function)->brief);
}

void request_tables_print_shapes(Context *context, const GArray *summaries, uint32_t limit)
{
    const Table table = {
        .columns = {{"shape", COLUMN_NUMERIC},
                    {"program", 0},
                    {"protocol", COLUMN_JSON_ONLY},
                    {"operation", 0},
                    {"start_up", COLUMN_JSON_ONLY},
                    {"count", COLUMN_NUMERIC},
                    {"doubtful", COLUMN_NUMERIC},
                    {"threads", COLUMN_NUMERIC},
                    {"partial", COLUMN_JSON_ONLY},
                    {"p50_ns", COLUMN_NUMERIC},
                    {"p90_ns", COLUMN_NUMERIC},
                    {"p99_ns", COLUMN_NUMERIC},
                    {"max_ns", COLUMN_NUMERIC},
                    {"bound", COLUMN_JSON_ONLY},
                    {"typical", COLUMN_NUMERIC},
                    {"through", 0}},
        .rows = MIN(summaries->len, limit),
        .fill = fill_shape,
        .data = &(RequestListing){context, summaries, &(RowTexts){.time = ""}},
    };
    table_print(&table);
    bool has_partial = false;
    FOR_EACH(ShapeSummary, summary, summaries)
        has_partial |= requests_get(context_requests(context), summary->typical)->may_be_partial;
    if (has_partial && !text_wants_json())
        text_print_line("+? %s", REQUEST_PARTIAL_NOTE);
}

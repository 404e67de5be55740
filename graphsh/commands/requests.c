#include "graphsh/commands/requests.h"

#include "common/fail.h"
#include "graphsh/requests/hallmarks.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/table.h"

#include <string.h>

typedef struct {
    Context *context;
    const TreeFunctionId *hallmarks;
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

static Cell program_cell(const TreeThread *thread)
{
    return TEXT_CELL(basename(thread->program));
}

static Cell threads_cell(const Request *request)
{
    Cell cell = INTEGER_CELL(request->threads);
    static char shown[sizeof "4294967295+?"];
    g_snprintf(shown, sizeof shown, "%u+?", request->threads);
    cell.shown = request->may_be_partial ? shown : NULL;
    return cell;
}

static void fill_request(const void *data, size_t row, Cell *cells)
{
    Context *context = ((const RequestListing *)data)->context;
    const Request *request = requests_get(context_requests(context), (RequestId)row);
    const End *end = channels_end(context_channels(context), request->connection);
    *cells++ = INTEGER_CELL(row);
    *cells++ = INTEGER_CELL(server_of(context, request)->pid);
    *cells++ = text_cell_or_null(end->local);
    *cells++ = text_cell_or_null(end->remote);
    *cells++ = INTEGER_CELL(request->bytes_in);
    *cells++ = INTEGER_CELL(request->bytes_out);
    *cells++ = INTEGER_CELL(request->start_ns);
    *cells++ = DURATION_CELL(request->end_ns - request->start_ns);
    *cells++ = recorder_cell(critical_stalled_ns(context, (RequestId)row));
    *cells++ = threads_cell(request);
    *cells++ = FLAG_CELL(request->may_be_partial);
    *cells++ = INTEGER_CELL(request->shape);
    *cells++ = request->parent == NO_ID ? NULL_CELL : INTEGER_CELL(request->parent);
    *cells++ = INTEGER_CELL(request->first_read);
    *cells = INTEGER_CELL(request->last_write);
}

static void print_requests(Context *context)
{
    Table table = {
        .columns = {{"id", COLUMN_NUMERIC},
                    {"pid", COLUMN_NUMERIC},
                    {"server", COLUMN_JSON_ONLY},
                    {"client", 0},
                    {"bytes_in", COLUMN_NUMERIC},
                    {"bytes_out", COLUMN_NUMERIC},
                    {"start_ns", COLUMN_JSON_ONLY},
                    {"duration_ns", COLUMN_NUMERIC},
                    {"recorder_ns", COLUMN_NUMERIC},
                    {"threads", COLUMN_NUMERIC},
                    {"partial", COLUMN_JSON_ONLY},
                    {"shape", COLUMN_NUMERIC},
                    {"parent", COLUMN_NUMERIC},
                    {"first_read", COLUMN_JSON_ONLY},
                    {"last_write", COLUMN_JSON_ONLY}},
        .rows = requests_count(context_requests(context)),
        .fill = fill_request,
        .data = &(RequestListing){context, NULL},
    };
    table_print(&table);
}

static void fill_shape(const void *data, size_t row, Cell *cells)
{
    Context *context = ((const RequestListing *)data)->context;
    const TreeFunctionId hallmark = ((const RequestListing *)data)->hallmarks[row];
    const RequestShape *shape = requests_shape(context_requests(context), (ShapeId)row);
    const Request *typical = requests_get(context_requests(context), shape->typical);
    *cells++ = INTEGER_CELL(row);
    *cells++ = program_cell(server_of(context, typical));
    *cells++ = INTEGER_CELL(shape->count);
    *cells++ = threads_cell(typical);
    *cells++ = FLAG_CELL(typical->may_be_partial);
    *cells++ = DURATION_CELL(shape->p50_ns);
    *cells++ = DURATION_CELL(shape->p90_ns);
    *cells++ = DURATION_CELL(shape->p99_ns);
    *cells++ = DURATION_CELL(shape->max_ns);
    *cells++ = INTEGER_CELL(shape->typical);
    *cells =
        hallmark == NO_ID ? NULL_CELL : TEXT_CELL(tree_function(context->tree, hallmark)->brief);
}

static void print_shapes(Context *context)
{
    g_autofree TreeFunctionId *hallmarks = hallmarks_find(context->tree, context_requests(context));
    Table table = {
        .columns = {{"shape", COLUMN_NUMERIC},
                    {"program", 0},
                    {"count", COLUMN_NUMERIC},
                    {"threads", COLUMN_NUMERIC},
                    {"partial", COLUMN_JSON_ONLY},
                    {"p50_ns", COLUMN_NUMERIC},
                    {"p90_ns", COLUMN_NUMERIC},
                    {"p99_ns", COLUMN_NUMERIC},
                    {"max_ns", COLUMN_NUMERIC},
                    {"typical", COLUMN_NUMERIC},
                    {"through", 0}},
        .rows = requests_shape_count(context_requests(context)),
        .fill = fill_shape,
        .data = &(RequestListing){context, hallmarks},
    };
    table_print(&table);
}

static const char NO_REQUESTS[] =
    "there is no request: no recorded server read from a connection and then replied on it";

static bool run_requests(Shell *shell, const Arguments *arguments, GError **error G_GNUC_UNUSED)
{
    Context *context = shell_context(shell);
    if (requests_count(context_requests(context)) == 0)
        text_note("%s", NO_REQUESTS);
    if (!arguments->options[0]) {
        print_requests(context);
        if (text_wants_json() || requests_count(context_requests(context)) == 0)
            return true;
        text_print("\n");
    }
    print_shapes(context);
    if (text_format() == FORMAT_TEXT && requests_partial_count(context_requests(context)) > 0)
        text_print_line("+? %s", REQUEST_PARTIAL_NOTE);
    return true;
}

bool request_check_id(Shell *shell, RequestId id, GError **error)
{
    uint32_t count = requests_count(context_requests(shell_context(shell)));
    if (count == 0)
        return fail(error, "%s", NO_REQUESTS);
    return id < count || fail(error, "there is no request %u; the last is %u", id, count - 1);
}

void request_note_if_partial(Shell *shell, RequestId id)
{
    if (requests_get(context_requests(shell_context(shell)), id)->may_be_partial)
        text_note("request %u: %s", id, REQUEST_PARTIAL_NOTE);
}

static bool run_follow(Shell *shell, const Arguments *arguments, GError **error)
{
    if (!request_check_id(shell, arguments->at[0].count, error))
        return false;
    request_note_if_partial(shell, arguments->at[0].count);
    g_auto(Journey) journey =
        requests_journey(context_requests(shell_context(shell)), arguments->at[0].count);
    journey_assign(&journey, arguments->at[1].graph);
    return true;
}

static const Command commands[] = {
    {.name = "requests",
     .options = {{"--shapes", NULL}},
     .run = run_requests,
     .help = "List the requests that servers answered, then their shapes with latencies",
     .example = "requests --shapes"},
    {.name = "follow",
     .parameters = {REQUIRED(ARG_COUNT, "ID"), REQUIRED(ARG_NEW_GRAPH, "D")},
     .run = run_follow,
     .help = "Make D all that was done for one request, with its messages and hand-offs",
     .example = "follow 0 R; tree R"},
};
COMMAND_TOPIC("Requests", commands)

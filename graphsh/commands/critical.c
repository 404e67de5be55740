#include "graphsh/requests/critical.h"
#include "graphsh/commands/requests.h"
#include "graphsh/requests/running_functions.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/table.h"

enum { NAMED_CALLERS = 3 };

typedef struct {
    Context *context;
    const Request *request;
    const GArray *segments;
    const RunningFunctions *running; /* by segment */
    GString *object, *detail;
} SegmentRows;

static uint32_t thread_number(const CallTree *tree, InvocationId id)
{
    return tree_thread(tree, tree_thread_of(tree, id))->number;
}

/* The function that made the unlock or wake-up which ended a wait. */
static void describe_cause(const SegmentRows *report, const char *verb, InvocationId call,
                           GString *text)
{
    InvocationId caller = tree_parent_of(report->context->tree, call);
    g_string_append_printf(text, ", %s by ", verb);
    tree_append_brief_label(report->context->tree, caller == NO_ID ? call : caller, text);
    if (requests_of(context_requests(report->context), call) != NO_ID)
        g_string_append_printf(text, " for request %u",
                               requests_of(context_requests(report->context), call));
}

static void describe_waker(const SegmentRows *report, InvocationId wait, GString *text)
{
    const Cause cause = causes_find(context_causes(report->context), wait);
    if (cause.kind == CAUSE_SIGNAL || cause.kind == CAUSE_POST || cause.kind == CAUSE_FUTEX)
        describe_cause(report, cause.inferred ? "probably woken" : "woken", cause.cause, text);
}

/* A program may wait for many things in one call on one object, so only the callers tell which. */
static void describe_callers(const CallTree *tree, InvocationId id, GString *text)
{
    for (int named = 0; named < NAMED_CALLERS && (id = tree_parent_of(tree, id)) != NO_ID;
         named++) {
        const char *name = tree_function(tree, tree_function_of(tree, id))->brief;
        g_string_append_printf(text, "%s%s", named ? " < " : ", under ", name);
    }
}

static const char *describe_running(const SegmentRows *report, const CriticalStep *segment,
                                    const RunningFunctions *running)
{
    const CallTree *tree = report->context->tree;
    const Request *request = report->request;
    const bool is_end = request->root != NO_ID && segment->end_ns == request->end_ns;
    GString *text = g_string_assign(report->detail, is_end ? "up to the end of " : "up to ");
    tree_append_brief_label(tree, is_end ? request->root : segment->call, text);
    for (uint32_t i = 0; i < running->count; i++) {
        const RunningFunction *ran = &running->longest[i];
        g_string_append_printf(text, "%s%s", i ? ", " : "; ", duration_bounds_words(ran->bounds));
        text_append_duration(text, ran->self_ns);
        g_string_append_printf(text, " in %s", tree_function(tree, ran->function)->brief);
    }
    return text->str;
}

static const char *describe(const SegmentRows *report, const CriticalStep *segment)
{
    GString *text = g_string_truncate(report->detail, 0);
    if (segment->kind == CRITICAL_LOCK) {
        g_string_append_printf(text, "for %s", report->object->str);
        if (critical_holder(report->context, segment) != NO_ID)
            describe_cause(report, "held", critical_holder(report->context, segment), text);
        return text->str;
    }
    if (segment->kind == CRITICAL_QUEUED && segment->end_ns <= report->request->read_ns) {
        g_string_append(text, "from its arrival until ");
    } else if (segment->cause != NO_ID) {
        g_string_append(text, "from ");
        tree_append_brief_label(report->context->tree, segment->cause, text);
        g_string_append(text, " to ");
    } else {
        g_string_append(text,
                        segment->kind == CRITICAL_QUEUED ? "behind other work, until " : "in ");
    }
    tree_append_brief_label(report->context->tree, segment->call, text);
    if (segment->kind == CRITICAL_WAITING && report->object->len > 0)
        g_string_append_printf(text, " on %s", report->object->str);
    if (segment->kind == CRITICAL_WAITING) {
        describe_callers(report->context->tree, segment->call, text);
        describe_waker(report, segment->call, text);
    }
    return text->str;
}

static double percent_of(const Request *request, uint64_t time_ns)
{
    return 100.0 * (double)time_ns / (double)(request->end_ns - request->start_ns);
}

static void fill_segment(const void *data, size_t row, Cell *cells)
{
    const SegmentRows *report = data;
    const CriticalStep *segment = &g_array_index(report->segments, CriticalStep, row);
    const RunningFunctions *running = &report->running[row];
    ObjectId object = objects_of(context_objects(report->context), segment->call);
    g_string_truncate(report->object, 0);
    if (object != NO_ID && segment->kind != CRITICAL_RUNNING)
        objects_append_name(context_objects(report->context), object, report->object);
    InvocationId holder = critical_holder(report->context, segment);
    *cells++ = TEXT_CELL(critical_state_name(segment->kind));
    *cells++ = INTEGER_CELL(thread_number(report->context->tree, segment->call));
    *cells++ = DURATION_CELL(segment->end_ns - segment->start_ns);
    *cells++ = REAL_CELL(percent_of(report->request, segment->end_ns - segment->start_ns));
    *cells++ = recorder_cell(segment->stalled_ns);
    *cells++ =
        TEXT_CELL(segment->kind == CRITICAL_RUNNING ? describe_running(report, segment, running)
                                                    : describe(report, segment));
    *cells++ = INTEGER_CELL(segment->start_ns);
    *cells++ = INTEGER_CELL(segment->call);
    *cells++ = report->object->len ? TEXT_CELL(report->object->str) : NULL_CELL;
    *cells++ =
        holder == NO_ID ? NULL_CELL : INTEGER_CELL(thread_number(report->context->tree, holder));
    *cells =
        running->count
            ? TEXT_CELL(tree_function(report->context->tree, running->longest[0].function)->name)
            : NULL_CELL;
}

static void print_totals(const SegmentRows *report)
{
    uint64_t totals_ns[CRITICAL_STATES] = {0}, stalled_ns = 0;
    for (guint i = 0; i < report->segments->len; i++) {
        const CriticalStep *segment = &g_array_index(report->segments, CriticalStep, i);
        totals_ns[segment->kind] += segment->end_ns - segment->start_ns;
        stalled_ns += segment->stalled_ns;
    }
    g_autoptr(GString) line = g_string_new("\n");
    g_string_append(line, duration_bounds_words(report->request->bounds));
    text_append_duration(line, report->request->end_ns - report->request->start_ns);
    g_string_append(line, report->request->root != NO_ID ? " from entry to end"
                          : report->request->one_way     ? " from arrival to the end of its work"
                                                         : " from arrival to reply");
    for (CriticalState kind = 0; kind < CRITICAL_STATES; kind++)
        if (totals_ns[kind] > 0)
            g_string_append_printf(line, ", %.0f%% %s",
                                   percent_of(report->request, totals_ns[kind]),
                                   critical_state_name(kind));
    if (stalled_ns > 0)
        g_string_append_printf(line, "; the recorder took %.0f%%",
                               percent_of(report->request, stalled_ns));
    if (request_may_have_waited(report->request)) {
        g_string_append(line, "; it may have arrived up to ");
        text_append_duration(line, report->request->margin_ns);
        g_string_append(line, " earlier");
    }
    text_print(g_string_append_c(line, '\n')->str);
}

static bool run_critical(Shell *shell, const Arguments *arguments, GError **error)
{
    RequestId id = arguments->at[0].count;
    if (!request_check_id(shell, id, error))
        return false;
    request_note_doubts(shell, id);
    Context *context = shell_context(shell);
    g_autoptr(GArray) segments = critical_path(context, id);
    g_autoptr(GString) object = g_string_new(NULL);
    g_autoptr(GString) detail = g_string_new(NULL);
    g_autofree RunningFunctions *running = running_functions_find(context, id, segments);
    SegmentRows report = {.context = context,
                          .request = requests_get(context_requests(context), id),
                          .segments = segments,
                          .running = running,
                          .object = object,
                          .detail = detail};
    Table table = {
        .columns = {{"state", 0},
                    {"thread", COLUMN_NUMERIC},
                    {"duration_ns", COLUMN_NUMERIC},
                    {"percent", COLUMN_NUMERIC},
                    {"recorder_ns", COLUMN_NUMERIC},
                    {"detail", 0},
                    {"start_ns", COLUMN_JSON_ONLY},
                    {"call", COLUMN_JSON_ONLY},
                    {"object", COLUMN_JSON_ONLY},
                    {"holder", COLUMN_JSON_ONLY},
                    {"watched", COLUMN_JSON_ONLY}},
        .rows = segments->len,
        .fill = fill_segment,
        .data = &report,
    };
    table_print(&table);
    if (!text_wants_json())
        print_totals(&report);
    return true;
}

static const Command commands[] = {
    {.name = "critical",
     .parameters = {REQUIRED(ARG_COUNT, "ID")},
     .run = run_critical,
     .help = "Show where a request's latency went, step by step",
     .example = "critical 0"},
};
COMMAND_TOPIC("Requests", commands)

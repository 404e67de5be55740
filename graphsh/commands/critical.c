#include "graphsh/requests/critical.h"
#include "graphsh/commands/requests.h"
#include "graphsh/format/label.h"
#include "graphsh/requests/queued_behind.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/table.h"

enum { NAMED_CALLERS = 3 };

typedef struct {
    Context *context;
    const Request *request;
    const GArray *segments;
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

static void describe_way(const SegmentRows *report, const CriticalStep *step, GString *text)
{
    const CallTree *tree = report->context->tree;
    const Request *request = report->request;
    const bool is_end = request->root != NO_ID && step->waiter == NO_ID &&
                        step->start_ns >= tree_call(tree, request->last_write).start_ns &&
                        (step->end_ns == request->end_ns || step->is_outside_calls);
    g_string_append(text, is_end ? "up to the end of " : "up to ");
    tree_append_brief_label(tree, is_end ? request->root : step->call, text);
}

static void describe_running(const SegmentRows *report, const CriticalStep *step, GString *text)
{
    if (2 * step->stalled_ns > critical_step_ns(step))
        g_string_append(text, "mostly held up by the recorder, ");
    else if (step->is_unmeasured)
        g_string_append(text, "or blocked, which was not measured, ");
    describe_way(report, step, text);
    for (uint32_t i = 0; i < step->running.count; i++) {
        const RunningFunction *ran = &step->running.longest[i];
        g_string_append_printf(text, "%s%s", i ? ", " : "; ",
                               step->running.are_sampled ? "about "
                                                         : duration_bounds_words(ran->bounds));
        label_append_duration(text, ran->self_ns);
        g_string_append_printf(text, " in %s",
                               tree_function(report->context->tree, ran->function)->brief);
    }
}

static bool is_before_read(const SegmentRows *report, const CriticalStep *step)
{
    return step->end_ns <= report->request->read_ns;
}

/* A poll or a read stands for all the time that a request lay aside until then. */
static bool precedes_call(const SegmentRows *report, const CriticalStep *step)
{
    const TreeCall call = tree_call(report->context->tree, step->call);
    return step->end_ns <= call.start_ns && call.role != ROLE_POLL && call.role != ROLE_RECEIVE;
}

/* Whether the time passed within the step's call, so that the call's object had a part in it. */
static bool is_in_call(const SegmentRows *report, const CriticalStep *step)
{
    return step->kind != CRITICAL_RUNNING && step->kind != CRITICAL_PREEMPTED &&
           step->kind != CRITICAL_QUEUED && !step->is_outside_calls && !step->is_unexplained &&
           step->cause == NO_ID && !is_before_read(report, step) && !precedes_call(report, step);
}

static void describe_delay(const SegmentRows *report, const CriticalStep *step, GString *text)
{
    if (step->kind == CRITICAL_QUEUED) {
        const QueuedBehind behind = queued_behind_find(report->context, step);
        queued_behind_append(report->context, &behind, text);
        if (behind.request != NO_ID)
            g_string_append_printf(text, " (request %u)", behind.request);
        if (behind.call == step->call)
            return;
        g_string_append(text, ", ");
    }
    if (step->is_unexplained)
        g_string_append(text, UNEXPLAINED_WORDS ", ");
    if (step->cause != NO_ID) {
        g_string_append(text, "from ");
        tree_append_brief_label(report->context->tree, step->cause, text);
        g_string_append(text, " to ");
    } else {
        g_string_append(text, is_before_read(report, step) ? "from its arrival until " : "until ");
    }
    tree_append_brief_label(report->context->tree, step->call, text);
}

static void describe_wait(const SegmentRows *report, const CriticalStep *step, GString *text)
{
    const char *backend = critical_backend(report->context, step);
    if (backend)
        g_string_append_printf(text, "for %s, ", backend);
    g_string_append(text, "in ");
    tree_append_brief_label(report->context->tree, step->call, text);
    if (report->object->len > 0 && !backend)
        g_string_append_printf(text, " on %s", report->object->str);
    describe_callers(report->context->tree, step->call, text);
    describe_waker(report, step->call, text);
}

static const char *describe(const SegmentRows *report, const CriticalStep *step)
{
    const CallTree *tree = report->context->tree;
    GString *text = g_string_truncate(report->detail, 0);
    if (step->was_woken) {
        g_string_append(text, "woken, but not yet run, in ");
        tree_append_brief_label(tree, step->call, text);
    } else if (step->kind == CRITICAL_RUNNING || step->kind == CRITICAL_PREEMPTED) {
        describe_running(report, step, text);
    } else if (step->is_outside_calls) {
        g_string_append_printf(text, "blocked%s outside recorded calls, ",
                               step->may_be_preempted ? " or preempted" : "");
        describe_way(report, step, text);
    } else if (step->kind == CRITICAL_LOCK) {
        g_string_append_printf(text, "for %s", report->object->str);
        if (critical_holder(report->context, step) != NO_ID)
            describe_cause(report, critical_holder_verb(report->context, step),
                           critical_holder(report->context, step), text);
        else
            describe_waker(report, step->call, text);
    } else if (is_in_call(report, step)) {
        describe_wait(report, step, text);
    } else {
        describe_delay(report, step, text);
    }
    if (step->waiter != NO_ID &&
        tree_thread_of(tree, step->waiter) != tree_thread_of(tree, step->call)) {
        g_string_append(text, "; the request waits for this in ");
        tree_append_brief_label(tree, step->waiter, text);
    }
    return text->str;
}

static Cell function_cell(const CallTree *tree, TreeFunctionId id)
{
    return id == NO_ID ? NULL_CELL : TEXT_CELL(tree_function(tree, id)->name);
}

static double percent_of(const Request *request, uint64_t time_ns)
{
    return 100.0 * (double)time_ns / (double)(request->end_ns - request->start_ns);
}

static void fill_segment(const void *data, size_t row, Cell *cells)
{
    const SegmentRows *report = data;
    Context *context = report->context;
    const CallTree *tree = context->tree;
    const CriticalStep *step = &g_array_index(report->segments, CriticalStep, row);
    const ObjectId object = objects_of(context_objects(context), step->call);
    g_string_truncate(report->object, 0);
    if (object != NO_ID && is_in_call(report, step))
        objects_append_name(context_objects(context), object, report->object);
    const InvocationId holder = critical_holder(context, step);
    const char *backend = critical_backend(context, step);
    const bool is_watched = step->running.count > 0 && !step->running.are_sampled;
    *cells++ = TEXT_CELL(critical_state_name(step->kind));
    *cells++ = INTEGER_CELL(thread_number(tree, step->call));
    *cells++ = DURATION_CELL(critical_step_ns(step));
    *cells++ = REAL_CELL(percent_of(report->request, critical_step_ns(step)));
    *cells++ = recorder_cell(step->stalled_ns);
    *cells++ = TEXT_CELL(label_process_of(tree, step->call));
    *cells++ = step->function == NO_ID || text_wants_json()
                   ? function_cell(tree, step->function)
                   : TEXT_CELL(tree_function(tree, step->function)->brief);
    *cells++ = TEXT_CELL(describe(report, step));
    *cells++ = INTEGER_CELL(step->start_ns);
    *cells++ = INTEGER_CELL(step->call);
    *cells++ = report->object->len ? TEXT_CELL(report->object->str) : NULL_CELL;
    *cells++ = holder == NO_ID ? NULL_CELL : INTEGER_CELL(thread_number(tree, holder));
    *cells++ = function_cell(tree, is_watched ? step->running.longest[0].function : NO_ID);
    *cells++ = backend ? TEXT_CELL(backend) : NULL_CELL;
    *cells++ = step->waiter == NO_ID ? NULL_CELL : INTEGER_CELL(step->waiter);
    *cells = FLAG_CELL(step->is_unmeasured);
}

static void print_totals(const SegmentRows *report)
{
    uint64_t totals_ns[CRITICAL_STATES] = {0}, stalled_ns = 0;
    bool is_unmeasured = false;
    for (guint i = 0; i < report->segments->len; i++) {
        const CriticalStep *segment = &g_array_index(report->segments, CriticalStep, i);
        totals_ns[segment->kind] += segment->end_ns - segment->start_ns;
        stalled_ns += segment->stalled_ns;
        is_unmeasured |= segment->is_unmeasured;
    }
    g_autoptr(GString) line = g_string_new("\n");
    g_string_append(line, duration_bounds_words(report->request->bounds));
    label_append_duration(line, report->request->end_ns - report->request->start_ns);
    g_string_append(line, report->request->root != NO_ID ? " from entry to end"
                          : report->request->one_way     ? " from arrival to the end of its work"
                                                         : " from arrival to reply");
    for (CriticalState kind = 0; kind < CRITICAL_STATES; kind++)
        if (totals_ns[kind] > 0)
            g_string_append_printf(
                line, ", %.0f%% %s", percent_of(report->request, totals_ns[kind]),
                kind == CRITICAL_RUNNING && is_unmeasured ? "running or blocked"
                                                          : critical_state_name(kind));
    if (stalled_ns > 0)
        g_string_append_printf(line, "; the recorder took %.0f%%",
                               percent_of(report->request, stalled_ns));
    if (request_has_margin(report->request)) {
        g_string_append(line, "; it may have taken up to ");
        label_append_duration(line, request_margin_ns(report->request));
        g_string_append(line, " longer");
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
    SegmentRows report = {.context = context,
                          .request = requests_get(context_requests(context), id),
                          .segments = segments,
                          .object = object,
                          .detail = detail};
    Table table = {
        .columns = {{"state", 0},
                    {"thread", COLUMN_NUMERIC},
                    {"duration_ns", COLUMN_NUMERIC},
                    {"percent", COLUMN_NUMERIC},
                    {"recorder_ns", COLUMN_NUMERIC},
                    {"program", 0},
                    {"function", 0},
                    {"detail", 0},
                    {"start_ns", COLUMN_JSON_ONLY},
                    {"call", COLUMN_JSON_ONLY},
                    {"object", COLUMN_JSON_ONLY},
                    {"holder", COLUMN_JSON_ONLY},
                    {"watched", COLUMN_JSON_ONLY},
                    {"backend", COLUMN_JSON_ONLY},
                    {"waiter", COLUMN_JSON_ONLY},
                    {"unmeasured", COLUMN_JSON_ONLY}},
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

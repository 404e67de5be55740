#include "common/fail.h"
#include "graphsh/commands/request_notes.h"
#include "graphsh/format/label.h"
#include "graphsh/requests/slow_words.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/table.h"

enum { MAX_OPERATIONS = 10 };

typedef struct {
    const SlowCause *cause;
    const Difference *difference;
} DifferenceRow;

typedef struct {
    const SlowReport *report;
    GArray *rows; /* DifferenceRow */
    GPtrArray *texts;
} DifferenceRows;

static Cell value_cell(const Measure *measure, uint64_t value)
{
    return measure_is_time(measure) ? DURATION_CELL(value) : INTEGER_CELL(value);
}

static void fill_difference(const void *data, size_t index, Cell *cells)
{
    const DifferenceRows *table = data;
    const DifferenceRow *row = &g_array_index(table->rows, DifferenceRow, index);
    const Measure *measure = measures_get(table->report->measures, row->difference->measure);
    const bool is_first = index == 0 || row[-1].cause != row->cause;
    *cells++ = is_first ? INTEGER_CELL(row->cause->count) : TEXT_CELL("");
    *cells++ = is_first ? DURATION_CELL(row->cause->latency_ns) : TEXT_CELL("");
    *cells++ = is_first ? INTEGER_CELL(row->cause->example) : TEXT_CELL("");
    *cells++ = value_cell(measure, row->difference->slow);
    *cells++ = value_cell(measure, row->difference->typical);
    *cells = TEXT_CELL(table_keep(table->texts, slow_words_measure(measure)));
}

static void print_report(Context *context, const SlowReport *report)
{
    g_autofree char *sentence = slow_words_sentence(context, report);
    text_print_line("%s", sentence);
    if (report->causes->len == 0)
        return;
    g_autoptr(GArray) rows = ARRAY_OF(DifferenceRow);
    FOR_EACH(SlowCause, cause, report->causes)
        FOR_EACH(Difference, difference, cause->differences)
            g_array_append_vals(rows, &(DifferenceRow){cause, difference}, 1);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    text_print("\n");
    table_print(&(Table){.columns = {{"requests", COLUMN_NUMERIC},
                                     {"latency", COLUMN_NUMERIC},
                                     {"example", COLUMN_NUMERIC},
                                     {"these", COLUMN_NUMERIC},
                                     {"typical", COLUMN_NUMERIC},
                                     {"what differs", 0}},
                         .rows = rows->len,
                         .fill = fill_difference,
                         .data = &(DifferenceRows){report, rows, texts}});
    if (report->other_count == 0)
        return;
    g_autofree char *latency = label_duration(
        request_latency_ns(requests_get(context_requests(context), report->other_example)));
    text_print_line("The table leaves out %u slow request%s, of up to %s (request %u).",
                    report->other_count, plural(report->other_count), latency,
                    report->other_example);
}

static json_t *difference_json(const SlowReport *report, const Difference *difference)
{
    static const char *const KINDS[] = {
        [MEASURE_PLACE] = "time",      [MEASURE_STATE] = "time", [MEASURE_RECORDER] = "recorder",
        [MEASURE_BACKEND] = "backend", [MEASURE_LOCK] = "lock",  [MEASURE_CALL] = "call"};
    const Measure *measure = measures_get(report->measures, difference->measure);
    const bool is_time = measure_is_time(measure);
    return json_pack("{s:s, s:s?, s:s?, s:s?, s:I, s:I}", "kind", KINDS[measure->kind], "state",
                     measure->kind <= MEASURE_STATE ? critical_state_name(measure->state) : NULL,
                     "program", text_or_null(measure->program), "place",
                     text_or_null(measure->place), is_time ? "slow_ns" : "slow",
                     (json_int_t)difference->slow, is_time ? "typical_ns" : "typical",
                     (json_int_t)difference->typical);
}

static json_t *report_json(Context *context, const SlowReport *report)
{
    json_t *causes = json_array();
    FOR_EACH(SlowCause, cause, report->causes) {
        json_t *differences = json_array();
        FOR_EACH(Difference, difference, cause->differences)
            json_array_append_new(differences, difference_json(report, difference));
        json_array_append_new(
            causes, json_pack("{s:I, s:I, s:I, s:o}", "requests", (json_int_t)cause->count,
                              "latency_ns", (json_int_t)cause->latency_ns, "example",
                              (json_int_t)cause->example, "differences", differences));
    }
    const Request *peer = requests_get(context_requests(context), report->peer);
    const SlowTail *tail = &report->tail;
    g_autofree char *sentence = slow_words_sentence(context, report);
    return json_pack("{s:s, s:s?, s:I, s:I, s:o?, s:b, s:o, s:I, s:s}", "program",
                     label_process_of(context->tree, peer->first_read), "operation",
                     peer->operation, "requests", (json_int_t)tail->count, "median_ns",
                     (json_int_t)tail->median_ns, "slow",
                     tail->count < SLOW_MIN_REQUESTS ? NULL : json_integer(tail->slow_count),
                     "estimated", slow_report_is_estimate(report), "causes", causes, "others",
                     (json_int_t)report->other_count, "summary", sentence);
}

static GArray *select_requests(Context *context, const char *operation, GError **error)
{
    const char *misfit = request_notes_find_misfit(context);
    if (requests_count(context_requests(context)) == 0) {
        fail(error, "%s", misfit);
        return NULL;
    }
    if (misfit)
        text_note("%s", misfit);
    g_autoptr(GArray) selection = selection_new(context, operation);
    if (selection->len == 0) {
        g_autofree char *reason = request_notes_unmatched_operation(context, operation);
        fail(error, "%s", reason);
        return NULL;
    }
    selection_keep_front_door(context, selection);
    return g_steal_pointer(&selection);
}

static SlowReport *report_on(Context *context, const GArray *selection, const GArray *operations,
                             guint index)
{
    g_autoptr(GArray) peers = g_array_copy((GArray *)selection);
    selection_keep_peers(context, peers, g_array_index(operations, ShapeSummary, index).typical);
    return slow_report_new(context, peers);
}

static void note_left_out(const GArray *operations)
{
    if (operations->len > MAX_OPERATIONS)
        text_note("slow: these are the %d commonest of %u operations; choose with --operation",
                  MAX_OPERATIONS, operations->len);
}

/* Operations come commonest first, so one sentence serves for all from the first that is too rare.
 */
static void print_reports(Context *context, const GArray *selection, const GArray *operations)
{
    for (guint i = 0; i < MIN(operations->len, MAX_OPERATIONS); i++) {
        SlowReport *report = report_on(context, selection, operations, i);
        const bool is_too_rare = report->tail.count < SLOW_MIN_REQUESTS;
        text_print(i > 0 ? "\n" : "");
        print_report(context, report);
        slow_report_free(report);
        if (!is_too_rare)
            continue;
        const guint others = operations->len - i - 1;
        if (others > 0)
            text_print_line("The same goes for %u other operation%s.", others, plural(others));
        return;
    }
    note_left_out(operations);
}

static void print_reports_json(Context *context, const GArray *selection, const GArray *operations)
{
    json_t *reports = json_array();
    for (guint i = 0; i < MIN(operations->len, MAX_OPERATIONS); i++) {
        SlowReport *report = report_on(context, selection, operations, i);
        json_array_append_new(reports, report_json(context, report));
        slow_report_free(report);
    }
    table_print_json(reports);
    note_left_out(operations);
}

static bool run_slow(Shell *shell, const Arguments *arguments, GError **error)
{
    Context *context = shell_context(shell);
    g_autoptr(GArray) selection = select_requests(context, arguments->options[0], error);
    if (!selection)
        return false;
    g_autoptr(GArray) operations = selection_summarise_operations(context, selection);
    (text_wants_json() ? print_reports_json : print_reports)(context, selection, operations);
    return true;
}

static const Command commands[] = {
    {.name = "slow",
     .options = {{"--operation", "GLOB"}},
     .run = run_slow,
     .help = "Show what the slowest requests of each operation do that typical ones do not",
     .example = "slow"},
};
COMMAND_TOPIC("Requests", commands)

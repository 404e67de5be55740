/* Budgets. A check that fails is a result, and one that cannot be decided is an error. */
#include "common/fail.h"
#include "graphsh/budgets/budget.h"
#include "graphsh/commands/check_report.h"
#include "graphsh/commands/figures.h"
#include "graphsh/commands/totals.h"
#include "graphsh/completeness/recorded.h"
#include "graphsh/format/amounts.h"

#include <math.h>

#define SCOPES "run|request"
#define AS_RECORDED_HINT "; give --as-recorded to judge only what was recorded"
#define UNMEASURED_CPU "the CPU time that was not measured could decide it (record with --sample)"

enum { METRIC, GRAPH, OP, NUMBER };
enum { PER, PERCENTILE, AS_RECORDED, ALLOW_UNMATCHED };
enum { USUAL_GROUPS = GROUP_LOCK | GROUP_THREAD | GROUP_SOCKET };

typedef struct {
    Shell *shell;
    const Arguments *arguments;
    const Metric *metric;
    Budget budget;
    bool is_per_request;
    double percentile;
    const char *text; /* "wait G < 5ms" */
    const char *flaw; /* why calls may be missing, or NULL */
} Check;

static bool read_scope(Check *check, GError **error)
{
    const char *const *options = check->arguments->options;
    const char *text = options[PERCENTILE], *rest = "";
    uint32_t scope;
    if (!figures_read_choice("--per", SCOPES, options[PER], &scope, error))
        return false;
    check->is_per_request = scope > 0 || text;
    check->percentile = EVERY_REQUEST;
    if (!text)
        return true;
    if (options[PER] && scope == 0)
        return fail(error, "--percentile ranks requests, so it cannot be used with --per run");
    if (!amount_read_number(text + (g_ascii_tolower(*text) == 'p'), &check->percentile, &rest,
                            NULL) ||
        (*rest && !g_str_equal(rest, "%")) || check->percentile > 100)
        return fail(error, "--percentile takes a number from 0 to 100, not '%s'", text);
    if (check->percentile > 0 && check->percentile < 1 && !*rest)
        return fail(error, "--percentile %s could be a fraction: write %g, or else %s%%", text,
                    check->percentile * 100, text);
    return true;
}

/* Shows the value in full if rounding would make it look equal to the limit. */
static void append_value(const Check *check, GString *text, double value)
{
    g_autofree char *brief = metric_format(check->metric, value, false);
    g_autofree char *limit = metric_format(check->metric, check->budget.limit, false);
    const bool is_close = g_str_equal(brief, limit) && value != check->budget.limit;
    g_autofree char *shown = metric_format(check->metric, value, is_close);
    g_string_append(text, shown);
}

static void append_caveats(const Check *check, GString *text)
{
    const Argument *graph = &check->arguments->at[GRAPH];
    const CallTree *tree = check->metric->tree;
    const uint32_t needed = (check->metric->groups ?: USUAL_GROUPS) & USUAL_GROUPS;
    g_autofree char *missed = recorded_name_groups(needed & ~recorded_groups(tree), ", ");
    if (bitset_next(graph->graph->members, 0) == NO_ID)
        g_string_append_printf(text, "; %s is empty", graph->word);
    if (*missed && tree_trace_count(tree) > 0 && check->metric->kind != METRIC_CPU)
        g_string_append_printf(text, "; not watched: %s", missed);
    if (check->flaw)
        g_string_append_printf(text, "; %s", check->flaw);
}

static json_t *describe(const Check *check, double value)
{
    return json_pack("{ss ss ss so so ss}", "metric", check->metric->name, "graph",
                     check->arguments->at[GRAPH].word, "op", check->budget.symbol, "limit",
                     check_json_number(check->budget.limit), "value", check_json_number(value),
                     "unit", check->metric->unit);
}

/* `only` is a request, or NO_ID. */
static bool open_contributors(const Check *check, OpenTotals *open, RequestId only, GError **error)
{
    const Metric *metric = check->metric;
    const bool goes_by_thread =
        metric->kind == METRIC_THREADS ||
        (metric->kind == METRIC_CPU && !recorded_has_cpu_samples(metric->tree));
    return totals_open(open, check->shell, &check->arguments->at[GRAPH], metric,
                       goes_by_thread ? CENTRE_NODE : CENTRE_CALL, only, error);
}

/* Frames alone weigh nothing, so a budget on them could never be exceeded. */
static bool check_evidence(const Check *check, const Totals *totals, GError **error)
{
    const Argument *graph = &check->arguments->at[GRAPH];
    const MetricKind kind = check->metric->kind;
    if (totals->has_evidence || bitset_next(graph->graph->members, 0) == NO_ID ||
        (!check->is_per_request && (kind == METRIC_THREADS || kind == METRIC_MEMBERS)))
        return true;
    return fail(error,
                "%s holds no recorded call or sample, only functions seen on stacks; add their "
                "calls with `forward %s GlobalGraph`, or count them with `check members`",
                graph->word, graph->word);
}

static bool fail_undecided(const Check *check, const GString *finding, const char *lack,
                           GError **error)
{
    return fail(error, "cannot tell whether %s: %s, but %s" AS_RECORDED_HINT, check->text,
                finding->str, lack);
}

static bool check_whole_run(const Check *check, GError **error)
{
    g_auto(OpenTotals) open = {0};
    if (!open_contributors(check, &open, NO_ID, error) ||
        !check_evidence(check, open.totals, error))
        return false;
    const double least = open.totals->total;
    const double most = check->arguments->options[AS_RECORDED] ? least
                        : check->flaw                          ? INFINITY
                                                               : least + open.totals->slack;
    const Verdict verdict = budget_judge(&check->budget, least, most);
    g_autoptr(GString) finding = g_string_new(most > least ? "measured at least " : "measured ");
    append_value(check, finding, least);
    if (verdict == VERDICT_OPEN)
        return fail_undecided(check, finding, check->flaw ?: UNMEASURED_CPU, error);
    if (open.totals->slack > 0 && !check->flaw) {
        g_autofree char *bound = metric_format(check->metric, least + open.totals->slack, false);
        g_string_append_printf(finding, "; with the CPU time that was not measured, at most %s",
                               bound);
    }
    append_caveats(check, finding);
    check_report(check->shell,
                 &(CheckReport){check->text, finding->str, verdict == VERDICT_PASSED,
                                !check->flaw && open.totals->slack == 0, describe(check, least),
                                check_list_contributors(open.totals)});
    return true;
}

/* A loss can merge two requests or hide one, so it moves a percentile either way. */
static bool check_request_inputs(const Check *check, GError **error)
{
    const Metric *metric = check->metric;
    const bool as_recorded = check->arguments->options[AS_RECORDED];
    if (metric->kind == METRIC_CPU || (metric->weights && weights_has_samples(metric->weights)))
        return fail(error, "%s is not known by request; check it for the whole run", metric->name);
    return !check->flaw || as_recorded ||
           fail(error, "cannot tell whether %s: %s" AS_RECORDED_HINT, check->text, check->flaw);
}

static bool check_requests(const Check *check, GError **error)
{
    g_auto(OpenTotals) all = {0};
    g_auto(OpenTotals) one = {0};
    const Argument *graph = &check->arguments->at[GRAPH];
    if (!totals_open(&all, check->shell, graph, check->metric, CENTRE_REQUEST, NO_ID, error) ||
        !check_evidence(check, all.totals, error) || !check_request_inputs(check, error))
        return false;
    const RequestChoice choice =
        budget_choose_request(&check->budget, all.totals, check->percentile);
    const double value = choice.request->total;
    if (!open_contributors(check, &one, choice.request->key, error))
        return false;

    const char *lack = all.totals->partial_requests
                           ? "some requests may have been handed off unseen"
                       : check->metric->cpu_rate > 0 ? "CPU time is not known by request"
                                                     : NULL;
    const bool is_bound = lack && !check->arguments->options[AS_RECORDED];
    const Verdict verdict = budget_judge(&check->budget, value, is_bound ? INFINITY : value);
    g_autoptr(GString) finding = g_string_new(is_bound ? "measured at least " : "measured ");
    append_value(check, finding, value);
    if (verdict == VERDICT_OPEN)
        return fail_undecided(check, finding, lack, error);
    g_string_append_printf(finding, " in request %u; %u of %u request%s outside the budget",
                           choice.request->key, choice.misses, choice.count, plural(choice.count));
    if (!all.totals->has_request_calls && bitset_next(graph->graph->members, 0) != NO_ID)
        g_string_append_printf(finding, "; %s holds no call of any request", graph->word);
    if (lack)
        g_string_append_printf(finding, "; %s", lack);
    append_caveats(check, finding);
    json_t *fields = describe(check, value);
    json_object_update_new(
        fields, json_pack("{so sI sI sI}", "percentile",
                          check->percentile == EVERY_REQUEST ? json_null()
                                                             : check_json_number(check->percentile),
                          "request", (json_int_t)choice.request->key, "requests",
                          (json_int_t)choice.count, "outside", (json_int_t)choice.misses));
    check_report(check->shell, &(CheckReport){check->text, finding->str, verdict == VERDICT_PASSED,
                                              !check->flaw && !lack, fields,
                                              check_list_contributors(one.totals)});
    return true;
}

static char *spell_check(const Check *check, const char *budget)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s %s %s", check->metric->name, check->arguments->at[GRAPH].word,
                    budget);
    if (check->is_per_request && check->percentile == EVERY_REQUEST)
        g_string_append(text, " in every request");
    else if (check->is_per_request)
        g_string_append_printf(text, " per request at p%g", check->percentile);
    return g_string_free(text, false);
}

static char *find_flaw(const Check *check)
{
    const Metric *metric = check->metric;
    const bool needs_samples = metric->weights && weights_has_samples(metric->weights);
    char *flaw = recorded_find_flaw(metric->tree, metric->groups);
    if (!flaw && check->is_per_request)
        flaw = recorded_find_flaw(metric->tree, GROUP_SOCKET);
    if (!flaw && (metric->cpu_rate > 0 || needs_samples))
        flaw = recorded_find_lost_samples(metric->tree, needs_samples);
    if (!flaw && (metric->cpu_rate > 0 || metric->kind == METRIC_THREADS))
        flaw = recorded_find_silent_trace(metric->tree);
    return flaw;
}

/* A budget on a name that is misspelt, or has changed, would pass for ever. */
static bool check_patterns(const Arguments *arguments, GError **error)
{
    const Argument *graph = &arguments->at[GRAPH];
    return !graph->graph->unmatched || arguments->options[ALLOW_UNMATCHED] ||
           fail(error,
                "%s was made with '%s', which matches no watched call and nothing on any stack; "
                "correct the name or, if it may be absent, add --allow-unmatched",
                graph->word, graph->graph->unmatched);
}

static bool run_check(Shell *shell, const Arguments *arguments, GError **error)
{
    if (g_ascii_strcasecmp(arguments->at[METRIC].word, "deadlocks") == 0) {
        if (arguments->at[GRAPH].word || arguments->options[PER] || arguments->options[PERCENTILE])
            return fail(error, "check deadlocks applies to the whole input, and takes no budget");
        return check_deadlocks(shell, arguments->options[AS_RECORDED], error);
    }
    g_autoptr(Metric) metric =
        metric_new(shell_tree(shell), arguments->at[METRIC].word, shell_prices(shell), error);
    if (!metric)
        return false;
    if (!arguments->at[OP].word)
        return fail(error, "check takes a graph and a budget, as in: check %s G <= 100",
                    metric->name);
    g_autofree char *budget = check_join_budget(arguments, OP);
    Check check = {.shell = shell, .arguments = arguments, .metric = metric};
    if (!budget_parse(&check.budget, budget, metric, error) || !read_scope(&check, error) ||
        !check_patterns(arguments, error))
        return false;
    g_autofree char *text = spell_check(&check, budget);
    g_autofree char *flaw = find_flaw(&check);
    check.text = text;
    check.flaw = flaw;
    return check.is_per_request ? check_requests(&check, error) : check_whole_run(&check, error);
}

static const Command commands[] = {
    {.name = "check",
     .parameters = {[METRIC] = REQUIRED(ARG_WORD, "MEASURE"),
                    [GRAPH] = OPTIONAL(ARG_GRAPH, "G", NULL),
                    [OP] = OPTIONAL(ARG_COMPARISON, "OP", NULL),
                    [NUMBER] = OPTIONAL(ARG_WORD, "NUMBER", NULL)},
     .rest = "UNIT",
     .options = {[PER] = {"--per", SCOPES},
                 [PERCENTILE] = {"--percentile", "P"},
                 [AS_RECORDED] = {"--as-recorded", NULL},
                 [ALLOW_UNMATCHED] = {"--allow-unmatched", NULL}},
     .run = run_check,
     .help = "Hold a measured figure to a budget, or check deadlocks; if it fails, graphsh exits 1",
     .example = "check locks G <= 500 --percentile 99"},
};
COMMAND_TOPIC("Costs and budgets", commands)

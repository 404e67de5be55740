/* Bounds for all inputs, from a scan. */
#include "common/fail.h"
#include "graphsh/bounds/statement.h"
#include "graphsh/budgets/budget.h"
#include "graphsh/commands/check_report.h"
#include "graphsh/format/amounts.h"

#include <math.h>

enum { METRIC, PATTERN, OP, NUMBER };
enum { ASSUME, EACH };
enum { MAX_FORMULA_LETTERS = 80 };

typedef struct {
    const StaticGraph *graph;
    GArray *functions; /* ScanFunctionId */
    CostTable *cost_table;
    Bounds *bounds;
} Subject;

static void subject_clear(Subject *subject)
{
    g_clear_pointer(&subject->bounds, bounds_free);
    g_clear_pointer(&subject->cost_table, cost_table_free);
    g_clear_pointer(&subject->functions, g_array_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Subject, subject_clear)

static bool open_subject(Subject *subject, Shell *shell, const Arguments *arguments, GError **error)
{
    subject->graph = static_graph_of(shell_context(shell), error);
    if (subject->graph)
        subject->cost_table = cost_table_for_metric(subject->graph, arguments->at[METRIC].word,
                                                    shell_prices(shell), error);
    if (subject->cost_table)
        subject->functions = static_graph_match(subject->graph, arguments->at[PATTERN].word, error);
    if (subject->functions)
        subject->bounds = bounds_new(subject->graph, subject->cost_table);
    return subject->bounds != NULL;
}

static Statement *state_bound(const Subject *subject, const Arguments *arguments, GError **error)
{
    return statement_new(subject->bounds, (const ScanFunctionId *)subject->functions->data,
                         subject->functions->len, arguments->options[ASSUME], error);
}

/* The next that is between terms, and not in an exponent; or NULL. */
static const char *next_plus(const char *text)
{
    const char *plus = strchr(text, '+');
    return plus && plus[-1] == 'e' ? strchr(plus + 1, '+') : plus;
}

/* For reading, a long formula with unknowns is cut after a term. JSON and CSV have all of it. */
static char *shorten_formula(const Statement *statement)
{
    const char *formula = statement->formula;
    const char *rest = statement->unknowns && strlen(formula) > MAX_FORMULA_LETTERS
                           ? next_plus(formula + MAX_FORMULA_LETTERS)
                           : NULL;
    if (!rest)
        return g_strdup(formula);
    unsigned terms = 0;
    for (const char *at = rest; at; at = next_plus(at + 1))
        terms++;
    return g_strdup_printf("%.*s+(%u more term%s, in --json)", (int)(rest - formula), formula,
                           terms, plural(terms));
}

static void append_formula(GString *text, const Statement *statement)
{
    g_autofree char *formula = shorten_formula(statement);
    g_string_append_printf(text, "at most %s%s%s", formula, statement->unit ? " " : "",
                           statement->unit ?: "");
}

static char *spell_variable(const StatementVariable *variable)
{
    if (variable->is_assumed)
        return g_strdup_printf("assumed: %s <= %.*g, %s", variable->name, AMOUNT_DIGITS,
                               variable->assumed, variable->meaning);
    return g_strdup_printf("%s: %s", variable->name, variable->meaning);
}

static json_t *describe(const Statement *statement)
{
    json_t *unknowns = json_array(), *assumptions = json_array(), *parameters = json_array();
    FOR_EACH(StatementVariable, variable, statement->variables) {
        json_t *entry = json_pack("{ss ss* ss* ss}", "name", variable->name, "kind", variable->kind,
                                  "place", variable->place, "meaning", variable->meaning);
        if (variable->is_assumed)
            json_object_set_new(entry, "value", check_json_number(variable->assumed));
        json_array_append_new(variable->is_assumed ? assumptions
                              : variable->kind     ? unknowns
                                                   : parameters,
                              entry);
    }
    g_autofree char *condition = statement_spell_condition(statement);
    return json_pack("{ss ss sb ss? so so so}", "formula", statement->formula, "unit",
                     statement->unit ?: "count", "proved", statement_is_proved(statement),
                     "condition", condition, "unknowns", unknowns, "assumptions", assumptions,
                     "arguments", parameters);
}

static void print_variables(const Statement *statement)
{
    FOR_EACH(StatementVariable, variable, statement->variables) {
        g_autofree char *line = spell_variable(variable);
        text_print_line("    %s", line);
    }
}

static void print_statement(const Subject *subject, const Statement *statement)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%s in one call of ", subject->cost_table->name);
    if (subject->functions->len == 1)
        g_string_append(line, static_graph_name(subject->graph, g_array_index(subject->functions,
                                                                              ScanFunctionId, 0)));
    else
        g_string_append_printf(line, "any of %u functions", subject->functions->len);
    g_string_append(line, ": ");
    append_formula(line, statement);
    g_autofree char *condition = statement_spell_condition(statement);
    text_print_line("%s (%s%s%s)", line->str,
                    statement->unknowns      ? "not proved"
                    : statement->assumptions ? "if the assumptions hold"
                                             : "proved",
                    condition ? "; a counter could overflow unless " : "", condition ?: "");
    print_variables(statement);
}

typedef struct {
    const Subject *subject;
    GPtrArray *texts; /* of the row that was asked for last */
} FunctionRows;

static void fill_function(const void *data, size_t row, Cell *cells)
{
    const FunctionRows *rows = data;
    const Subject *subject = rows->subject;
    const Scan *scan = static_graph_scan(subject->graph);
    const ScanFunctionId id = g_array_index(subject->functions, ScanFunctionId, row);
    g_autoptr(Statement) statement = statement_new(subject->bounds, &id, 1, NULL, NULL);
    g_ptr_array_set_size(rows->texts, 0);
    *cells++ = FLAG_CELL(statement_is_proved(statement));
    *cells++ = INTEGER_CELL(statement->unknowns);
    *cells++ = TEXT_CELL(static_graph_name(subject->graph, id));
    *cells++ = TEXT_CELL(scan_module(scan, scan_function(scan, id)->module)->name);
    *cells = TEXT_CELL(table_keep(rows->texts, g_strdup(statement->formula)));
    cells++->shown = table_keep(rows->texts, shorten_formula(statement));
    *cells = text_cell_or_null(table_keep(rows->texts, statement_spell_condition(statement)));
}

static void print_each(const Subject *subject)
{
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    table_print(&(Table){
        .columns = {{"proved", 0},
                    {"unknowns", COLUMN_NUMERIC},
                    {"function", 0},
                    {"module", COLUMN_JSON_ONLY},
                    {"formula", 0},
                    {"condition", 0}},
        .rows = subject->functions->len,
        .fill = fill_function,
        .data = &(FunctionRows){subject, texts},
    });
}

static bool run_bound(Shell *shell, const Arguments *arguments, GError **error)
{
    if (arguments->options[EACH] && arguments->options[ASSUME])
        return fail(
            error,
            "--assume cannot be used with --each, because each formula names its own unknowns");
    g_auto(Subject) subject = {0};
    if (!open_subject(&subject, shell, arguments, error))
        return false;
    if (arguments->options[EACH]) {
        print_each(&subject);
        return true;
    }
    g_autoptr(Statement) statement = state_bound(&subject, arguments, error);
    if (statement && text_wants_json())
        table_print_json(describe(statement));
    else if (statement)
        print_statement(&subject, statement);
    return statement != NULL;
}

static bool read_budget(Budget *budget, const char *text, const CostTable *cost_table,
                        GError **error)
{
    const char *number = budget_parse_comparison(budget, text, error);
    if (!number)
        return false;
    if (!(budget->allowed & BELOW))
        return fail(error, "an upper bound can prove only < and <=, not %s", budget->symbol);
    return cost_table->unit ? prices_read_amount(cost_table->unit, number, &budget->limit, error)
                            : amount_read(number, DIMENSION_COUNT, &budget->limit, error);
}

static char *spell_finding(const Statement *statement, double greatest, const char *range)
{
    const bool has_passed = isinf(greatest) && !statement->unknowns;
    GString *text =
        g_string_new(!has_passed              ? "not proved: "
                     : statement->assumptions ? "not proved, but true if the assumptions hold: "
                                              : "proved: ");
    append_formula(text, statement);
    if (statement->unknowns)
        g_string_append_printf(text, ", with %u unknown%s", statement->unknowns,
                               plural(statement->unknowns));
    if (greatest < 0)
        g_string_append(text, ", which is outside the budget");
    else if (range)
        g_string_append_printf(text, "; it holds for %s", range);
    return g_string_free(text, false);
}

static bool run_prove(Shell *shell, const Arguments *arguments, GError **error)
{
    g_auto(Subject) subject = {0};
    g_autofree char *budget_text = check_join_budget(arguments, OP);
    Budget budget;
    if (!open_subject(&subject, shell, arguments, error) ||
        !read_budget(&budget, budget_text, subject.cost_table, error))
        return false;
    g_autoptr(Statement) statement = state_bound(&subject, arguments, error);
    if (!statement)
        return false;
    const double greatest =
        statement_range_within(statement, budget.limit, !(budget.allowed & EQUAL));
    g_autofree char *range =
        greatest < 0 || isinf(greatest) ? NULL : statement_spell_range(statement, greatest);
    g_autofree char *finding = spell_finding(statement, greatest, range);
    g_autofree char *text = g_strdup_printf("%s %s %s", subject.cost_table->name,
                                            arguments->at[PATTERN].word, budget_text);
    const bool has_passed = isinf(greatest) && !statement->unknowns;
    json_t *fields = describe(statement);
    json_object_update_new(
        fields, json_pack("{ss ss so sb ss?}", "metric", subject.cost_table->name, "op",
                          budget.symbol, "limit", check_json_number(budget.limit), "proved",
                          has_passed && !statement->assumptions, "holds_for", range));
    check_report(shell, &(CheckReport){text, finding, has_passed, !statement->unknowns, fields,
                                       json_array()});
    if (!text_wants_json())
        print_variables(statement);
    return true;
}

static const Command commands[] = {
    {.name = "bound",
     .parameters =
         {[METRIC] = REQUIRED(ARG_WORD, "METRIC"), [PATTERN] = REQUIRED(ARG_WORD, "PATTERN")},
     .options = {[ASSUME] = {"--assume", "NAME=N,..."}, [EACH] = {"--each", NULL}},
     .run = run_bound,
     .help = "From a scan, bound the locks, sends, threads, instructions or cost of one call",
     .example = "bound locks main"},
    {.name = "prove",
     .parameters = {[METRIC] = REQUIRED(ARG_WORD, "METRIC"),
                    [PATTERN] = REQUIRED(ARG_WORD, "PATTERN"),
                    [OP] = REQUIRED(ARG_COMPARISON, "OP"),
                    [NUMBER] = OPTIONAL(ARG_WORD, "NUMBER", NULL)},
     .rest = "UNIT",
     .options = {[ASSUME] = {"--assume", "NAME=N,..."}},
     .run = run_prove,
     .help = "Hold a bound to a budget for all inputs; unless that is proved, graphsh exits 1",
     .example = "prove locks pthread_mutex_lock <= 1"},
};
COMMAND_TOPIC("Static analysis", commands)

/* Cost models. */
#include "common/fail.h"
#include "common/files.h"
#include "graphsh/commands/figures.h"
#include "graphsh/commands/totals.h"
#include "graphsh/completeness/recorded.h"
#include "graphsh/format/amounts.h"
#include "graphsh/shell/protected_files.h"

#define SHIPPED_MODELS "share/heddle/models"
#define CENTRES "node|function|library|request" /* in the order of CentreKind */

enum { BY, LIMIT };

static char *find_model(const char *name)
{
    g_autofree char *folder = installed_path(SHIPPED_MODELS);
    g_autofree char *shipped =
        g_strdup_printf("%s/%s%s", folder, name, g_str_has_suffix(name, ".model") ? "" : ".model");
    const bool is_here =
        g_file_test(name, G_FILE_TEST_EXISTS) && !g_file_test(name, G_FILE_TEST_IS_DIR);
    return g_strdup(is_here || !g_file_test(shipped, G_FILE_TEST_IS_REGULAR) ? name : shipped);
}

typedef struct {
    const Prices *prices;
    GPtrArray *texts; /* of the row that was asked for last */
    const Totals *totals;
    const GArray *lines;
} CostRows;

static void fill_price(const void *data, size_t row, Cell *cells)
{
    const CostRows *listing = data;
    const Price *price = &g_array_index(listing->prices->list, Price, row);
    const bool is_time = price->kind == PRICE_WAIT || price->kind == PRICE_CPU;
    const double rate = amount_round(is_time ? price->rate * 1e9 : price->rate);
    g_ptr_array_set_size(listing->texts, 0);
    *cells++ = INTEGER_CELL(price->line);
    *cells++ = TEXT_CELL(price_kind_name(price->kind));
    *cells++ =
        FIGURE_CELL(rate, table_keep(listing->texts, g_strdup_printf("%.*g", AMOUNT_DIGITS, rate)));
    *cells++ = TEXT_CELL(listing->prices->unit);
    *cells++ = TEXT_CELL(is_time ? "second" : price_kind_name(price->kind));
    *cells = price->kind == PRICE_CPU ? NULL_CELL : TEXT_CELL(price->calls);
}

static bool list_prices(Shell *shell, GError **error)
{
    const Prices *prices = shell_prices(shell);
    if (!prices)
        return fail(error, PRICES_MISSING);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    const Table table = {
        .columns = {{"line", COLUMN_NUMERIC},
                    {"kind", 0},
                    {"price", COLUMN_NUMERIC},
                    {"unit", 0},
                    {"per", 0},
                    {"calls", 0}},
        .rows = prices->list->len,
        .fill = fill_price,
        .data = &(CostRows){.prices = prices, .texts = texts},
    };
    table_print(&table);
    return true;
}

static bool run_model(Shell *shell, const Arguments *arguments, GError **error)
{
    if (!arguments->at[0].word)
        return list_prices(shell, error);
    g_autofree char *path = find_model(arguments->at[0].word);
    g_autoptr(Prices) prices = prices_read(path, error);
    if (!prices)
        return false;
    /* With nothing loaded, the prices are for the files that `diff` or `fit` will load. */
    if (tree_summary(shell_tree(shell))->invocations > 0 && !prices_have_instructions(prices)) {
        g_autoptr(Pricing) pricing = pricing_new(shell_tree(shell), prices, error);
        if (!pricing)
            return false;
    }
    protected_files_add(path);
    shell_set_prices(shell, prices);
    return true;
}

static void fill_line(const void *data, size_t row, Cell *cells)
{
    const CostRows *listing = data;
    const TotalsLine *line = &g_array_index(listing->lines, TotalsLine, row);
    const Centre *centre = &line->centre;
    const bool is_request =
        listing->totals->plan.kind == CENTRE_REQUEST && centre->key < CENTRE_OF_CPU;
    g_ptr_array_set_size(listing->texts, 0);
    *cells++ = COST_CELL(amount_round(centre->total));
    *cells++ = REAL_CELL(line->share / 100.0);
    for (PriceKind kind = 0; kind < PRICE_KINDS; kind++)
        *cells++ = COST_CELL(amount_round(centre->charge.parts[kind]));
    *cells++ = TEXT_CELL(listing->prices->unit);
    *cells++ = is_request ? INTEGER_CELL(centre->key) : NULL_CELL;
    *cells = TEXT_CELL(table_keep(listing->texts, totals_line_name(listing->totals, line, false)));
    cells->shown = table_keep(listing->texts, totals_line_name(listing->totals, line, true));
}

/* Text leaves out the columns of what has no price. */
static uint32_t part_flags(const Prices *prices, PriceKind kind)
{
    for (guint i = 0; i < prices->list->len; i++)
        if (g_array_index(prices->list, Price, i).kind == kind)
            return COLUMN_NUMERIC;
    return COLUMN_JSON_ONLY;
}

static void print_lines(Shell *shell, const Totals *totals, uint32_t limit)
{
    const Prices *prices = shell_prices(shell);
    g_autoptr(GArray) lines = totals_lines(totals, limit);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    const Table table = {
        .columns = {{"cost", COLUMN_NUMERIC},
                    {"percent", COLUMN_NUMERIC},
                    {"calls", part_flags(prices, PRICE_CALL)},
                    {"bytes", part_flags(prices, PRICE_BYTE)},
                    {"wait", part_flags(prices, PRICE_WAIT)},
                    {"cpu", part_flags(prices, PRICE_CPU)},
                    {"unit", COLUMN_JSON_ONLY},
                    {"request", COLUMN_JSON_ONLY},
                    {"name", 0}},
        .rows = lines->len,
        .fill = fill_line,
        .data = &(CostRows){prices, texts, totals, lines},
    };
    table_print(&table);
}

static void note_cpu(const Totals *totals)
{
    if (totals->whole_threads + totals->partial_threads == 0)
        return;
    g_autoptr(GString) text = g_string_new("Without --sample, CPU time is each thread's total");
    if (totals->partial_threads > 0)
        g_string_append_printf(text,
                               ", and is left out for the %u of which the graph has only part",
                               totals->partial_threads);
    g_autofree char *slack = metric_format(totals->plan.metric, totals->slack, false);
    if (totals->slack > 0)
        g_string_append_printf(text, "; what was not measured adds at most %s", slack);
    text_note("%s.", text->str);
}

static bool run_cost(Shell *shell, const Arguments *arguments, GError **error)
{
    uint32_t limit, kind;
    if (!figures_read_limit(arguments->options[LIMIT], &limit, error) ||
        !figures_read_choice("--by", CENTRES, arguments->options[BY], &kind, error))
        return false;
    g_autoptr(Metric) metric = metric_new(shell_tree(shell), "cost", shell_prices(shell), error);
    g_auto(OpenTotals) open = {0};
    if (!metric || !totals_open(&open, shell, &arguments->at[0], metric, kind, NO_ID, error))
        return false;
    g_autofree char *total = metric_format(metric, open.totals->total, false);
    text_note("%s cost %s in this run.", arguments->at[0].word, total);
    note_cpu(open.totals);
    g_autofree char *flaw = recorded_find_flaw(metric->tree, 0);
    if (flaw)
        text_note("That leaves out what was not recorded: %s.", flaw);
    print_lines(shell, open.totals, limit);
    return true;
}

static const Command commands[] = {
    {.name = "model",
     .parameters = {OPTIONAL(ARG_FILE, "FILE", NULL)},
     .run = run_model,
     .changes_session = true,
     .help = "Read prices for calls, bytes, waiting and CPU time, or list those in force",
     .example = "model example; model"},
    {.name = "cost",
     .parameters = {GRAPH_OR_G},
     .options = {[BY] = {"--by", CENTRES}, [LIMIT] = LIMIT_OPTION},
     .run = run_cost,
     .help = "Break down what a graph cost at the model's prices",
     .example = "model example; cost G --by library"},
};
COMMAND_TOPIC("Costs and budgets", commands)

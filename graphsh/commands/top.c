/* Functions by weight: all of them, or those next to some invocations. */
#include "graphsh/commands/figures.h"
#include "graphsh/profile/usage.h"
#include "graphsh/shell/command.h"

#define ORDERS "self|total"

enum { BY, LIMIT, SORT };
enum { ORDER_SELF, ORDER_TOTAL };

typedef struct {
    const Graph *graph;
    const Weights *weights;
    const GArray *rows;
    uint64_t whole; /* of which the percentages are */
} TopTable;

/* What makes a function's times inexact. */
typedef struct {
    DurationBounds self, total;
} FunctionBounds;

typedef struct {
    const TopTable *ranking;
    const FunctionBounds *bounds; /* by function */
    BoundText *texts;             /* of a row's self and total */
} TopRows;

/* By function. The total of a function that is not watched is that of the calls beneath it. */
static FunctionBounds *find_bounds(const Graph *graph, const Durations *durations)
{
    const CallTree *tree = graph->tree;
    FunctionBounds *bounds = g_new0(FunctionBounds, tree_summary(tree)->functions + 1);
    if (!durations)
        return bounds;
    g_autoptr(Bitset) above_bounded = bitset_new(graph->members->size);
    for (InvocationId id = graph->members->size; id-- > 0;) {
        const bool is_probed = tree_is_probed(tree, id);
        DurationBounds total = durations_self_bounds(durations, id);
        if (is_probed)
            total = durations_of(durations, id).bounds;
        else if (!tree_is_boundary(tree, id) || tree_role_of(tree, id) == ROLE_THREAD_START)
            total = DURATION_AT_LEAST | (bitset_has(above_bounded, id) ? DURATION_AT_MOST : 0);
        if (total & DURATION_AT_MOST && tree_parent_of(tree, id) != NO_ID)
            bitset_add(above_bounded, tree_parent_of(tree, id));
        if (bitset_has(graph->members, id)) {
            bounds[tree_function_of(tree, id)].self |= durations_self_bounds(durations, id);
            bounds[tree_function_of(tree, id)].total |= total;
        }
    }
    return bounds;
}

static Cell share_cell(uint64_t part, uint64_t whole)
{
    return whole ? REAL_CELL(100 * (double)part / (double)whole) : NULL_CELL;
}

static void fill_entry(const void *data, size_t row, Cell *cells)
{
    const TopRows *rows = data;
    const TopTable *ranking = rows->ranking;
    const UsageRow *entry = &g_array_index(ranking->rows, UsageRow, row);
    const TreeFunction *function = tree_function(ranking->graph->tree, entry->function);
    const FunctionBounds bounds = rows->bounds[entry->function];
    *cells++ = figures_mark_bounds(figures_weight_cell(ranking->weights, entry->sum.self),
                                   bounds.self, &rows->texts[0]);
    *cells++ = share_cell(entry->sum.self, ranking->whole);
    *cells++ = figures_mark_bounds(figures_weight_cell(ranking->weights, entry->sum.total),
                                   bounds.total, &rows->texts[1]);
    *cells++ = share_cell(entry->sum.total, ranking->whole);
    *cells++ = INTEGER_CELL(entry->sum.invocations);
    *cells++ = text_cell_or_null(function->module);
    *cells = TEXT_CELL(function->name);
    cells++->shown = function->brief;
    *cells++ = text_cell_or_null(duration_bounds_name(bounds.self));
    *cells = text_cell_or_null(duration_bounds_name(bounds.total));
}

static void print_ranking(const TopTable *ranking, uint32_t limit)
{
    const Durations *durations = weights_durations(ranking->weights);
    g_autofree FunctionBounds *bounds = find_bounds(ranking->graph, durations);
    BoundText texts[2];
    const Table table = {
        .columns = {{"self", COLUMN_NUMERIC},
                    {"self_pct", COLUMN_NUMERIC},
                    {"total", COLUMN_NUMERIC},
                    {"total_pct", COLUMN_NUMERIC},
                    {"invocations", COLUMN_NUMERIC},
                    {"module", 0},
                    {"name", 0},
                    {durations ? "self_bound" : NULL, COLUMN_JSON_ONLY},
                    {durations ? "total_bound" : NULL, COLUMN_JSON_ONLY}},
        .rows = MIN(ranking->rows->len, limit),
        .fill = fill_entry,
        .data = &(TopRows){ranking, bounds, texts},
    };
    table_print(&table);
    figures_note_limit(ranking->rows->len, limit);
}

static void note_whole(const char *what, const Weights *weights, uint64_t whole)
{
    g_autofree char *amount = weights_format(weights, whole);
    text_note("%s by %s: %s in all", what, weights_title(weights), amount);
}

static bool run_top(Shell *shell, const Arguments *arguments, GError **error)
{
    const Graph *graph = arguments->at[0].graph;
    uint32_t limit, order;
    if (!figures_read_limit(arguments->options[LIMIT], &limit, error) ||
        !figures_read_choice("--sort", ORDERS, arguments->options[SORT], &order, error))
        return false;
    g_autoptr(Weights) weights =
        weights_new(graph->tree, arguments->options[BY], shell_prices(shell), error);
    if (!weights)
        return false;
    uint64_t whole;
    g_autoptr(GArray) rows = usage_weigh_functions(graph, weights, &whole);
    usage_sort_by_self(rows);
    if (order == ORDER_TOTAL)
        usage_sort_by_total(rows);
    while (rows->len > 0 && g_array_index(rows, UsageRow, rows->len - 1).sum.total == 0)
        g_array_set_size(rows, rows->len - 1);
    note_whole(arguments->at[0].word, weights, whole);
    print_ranking(&(TopTable){graph, weights, rows, whole}, limit);
    if (!arguments->options[BY] && tree_summary(graph->tree)->probed_calls > 0)
        text_note("--by time ranks the watched functions by their durations");
    return true;
}

static bool run_neighbours(Shell *shell, const Arguments *arguments, bool wants_callers,
                           GError **error)
{
    const Graph *graph = arguments->at[1].graph;
    uint32_t limit;
    if (!figures_read_limit(arguments->options[LIMIT], &limit, error))
        return false;
    g_autoptr(Weights) weights =
        weights_new(graph->tree, arguments->options[BY], shell_prices(shell), error);
    g_autoptr(Bitset) selection =
        weights ? pattern_select(arguments->at[0].pattern, graph, error) : NULL;
    if (!selection)
        return false;
    g_auto(Usage) usage = usage_find(graph, weights, selection, NO_ID);
    GArray *rows = wants_callers ? usage.callers : usage.callees;
    usage_sort_by_total(rows);
    if (usage.sum.invocations == 0)
        text_note("nothing in %s matches %s", arguments->at[1].word, arguments->at[0].word);
    else
        note_whole(arguments->at[0].word, weights, usage.sum.total);
    print_ranking(&(TopTable){graph, weights, rows, usage.sum.total}, limit);
    return true;
}

static bool run_callers(Shell *shell, const Arguments *arguments, GError **error)
{
    return run_neighbours(shell, arguments, true, error);
}

static bool run_callees(Shell *shell, const Arguments *arguments, GError **error)
{
    return run_neighbours(shell, arguments, false, error);
}

static const Command commands[] = {
    {.name = "top",
     .parameters = {GRAPH_OR_G},
     .options = {[BY] = WEIGHTS_OPTION, [LIMIT] = LIMIT_OPTION, [SORT] = {"--sort", ORDERS}},
     .run = run_top,
     .help = "Rank functions by a metric: count, cpu, time, wait, bytes, locks, cost and more",
     .example = "top G --by wait"},
    {.name = "callers",
     .parameters = {REQUIRED(ARG_PATTERN, "PATTERN"), GRAPH_OR_G},
     .options = {[BY] = WEIGHTS_OPTION, [LIMIT] = LIMIT_OPTION},
     .run = run_callers,
     .help = "Rank the callers of the matching members",
     .example = "callers pthread_mutex_lock"},
    {.name = "callees",
     .parameters = {REQUIRED(ARG_PATTERN, "PATTERN"), GRAPH_OR_G},
     .options = {[BY] = WEIGHTS_OPTION, [LIMIT] = LIMIT_OPTION},
     .run = run_callees,
     .help = "Rank the functions that the matching members call",
     .example = "callees main --by wait"},
};
COMMAND_TOPIC("Reports", commands)

#include "graphsh/profile/threads.h"
#include "common/order.h"
#include "graphsh/commands/figures.h"
#include "graphsh/profile/waiting.h"
#include "graphsh/shell/command.h"
#include "graphsh/topology/nodes.h"

enum { BY, LIMIT };

/* Each has a column, which text leaves out if the input cannot supply it. */
static const struct {
    const char *metric, *column;
} METRIC_COLUMNS[] = {
    {"count", "calls"},  {"samples", "samples"},
    {"wait", "wait_ns"}, {"contention", "contention_ns"},
    {"bytes", "bytes"},  {"allocated", "allocated"},
};

/* The metric of --by comes after those. */
enum { SORT_KEY = G_N_ELEMENTS(METRIC_COLUMNS) };
G_STATIC_ASSERT((size_t)SORT_KEY < THREADS_MAX_METRICS);

typedef struct {
    const CallTree *tree;
    Weights *metrics[SORT_KEY + 1];
    GArray *sums;
    Nodes *nodes; /* NULL where their column would not be shown */
} ThreadRows;

static void listing_clear(ThreadRows *listing)
{
    for (size_t i = 0; i <= SORT_KEY; i++)
        weights_free(listing->metrics[i]);
    g_clear_pointer(&listing->sums, g_array_unref);
    g_clear_pointer(&listing->nodes, nodes_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ThreadRows, listing_clear)

static Cell *fill_times(const TreeThread *thread, Cell *cells)
{
    cells[0] = cells[1] = cells[2] = NULL_CELL;
    if (thread->trace) {
        const uint64_t cpu_ns = trace_thread_state(thread->trace, thread->trace_thread)->cpu_ns;
        const uint64_t start_ns =
            thread->origin_ns + trace_thread(thread->trace, thread->trace_thread)->start_ns;
        const uint64_t end_ns = MAX(start_ns, waiting_thread_end_ns(thread));
        cells[0] = cpu_ns ? DURATION_CELL(cpu_ns) : NULL_CELL;
        cells[1] = DURATION_CELL(start_ns);
        cells[2] = DURATION_CELL(end_ns);
    }
    return cells + 3;
}

static void fill_thread(const void *data, size_t row, Cell *cells)
{
    const ThreadRows *listing = data;
    const CallTree *tree = listing->tree;
    const ThreadSum *sum = &g_array_index(listing->sums, ThreadSum, row);
    const TreeThread *thread = tree_thread(tree, sum->thread);
    *cells++ = INTEGER_CELL(thread->number);
    *cells++ = thread->pid ? INTEGER_CELL(thread->pid) : NULL_CELL;
    *cells++ = thread->tid ? INTEGER_CELL(thread->tid) : NULL_CELL;
    *cells++ = INTEGER_CELL(sum->invocations);
    for (size_t i = 0; i < G_N_ELEMENTS(METRIC_COLUMNS); i++) {
        const Weights *metric = listing->metrics[i];
        *cells++ = metric ? figures_weight_cell(metric, sum->weights[i]) : NULL_CELL;
    }
    cells = fill_times(thread, cells);
    *cells++ = text_cell_or_null(thread->program);
    *cells++ = text_cell_or_null(thread->name);
    const Nodes *nodes = listing->nodes;
    *cells++ = nodes ? TEXT_CELL(nodes_get(nodes, nodes_of(nodes, sum->thread))->name) : NULL_CELL;
    *cells = NULL_CELL;
    if (sum->entry != NO_ID) {
        const TreeFunction *entry = tree_function(tree, sum->entry);
        *cells = TEXT_CELL(entry->name);
        cells->shown = entry->brief;
    }
    cells[1] = thread->is_virtual ? TEXT_CELL("virtual") : NULL_CELL;
}

static bool has_several_processes(const CallTree *tree)
{
    for (TreeThreadId id = 1; id < tree_summary(tree)->threads; id++)
        if (tree_thread(tree, id)->pid != tree_thread(tree, 0)->pid)
            return true;
    return false;
}

/* Whether the nodes' names add anything, as for forked children with their parent's name. */
static bool tells_processes_apart(const Nodes *nodes)
{
    for (NodeId id = 0; nodes && id < nodes_count(nodes); id++) {
        const Node *node = nodes_get(nodes, id);
        if (node->process == id && *node->program && !g_str_equal(node->name, node->program))
            return true;
    }
    return false;
}

static void print_threads(const ThreadRows *listing, uint32_t limit)
{
    Table table = {.rows = MIN(listing->sums->len, limit), .fill = fill_thread, .data = listing};
    uint32_t if_recorded = COLUMN_JSON_ONLY, if_virtual = COLUMN_JSON_ONLY;
    for (TreeThreadId id = 0; id < tree_summary(listing->tree)->threads; id++) {
        if (tree_thread(listing->tree, id)->trace)
            if_recorded = COLUMN_NUMERIC;
        if (tree_thread(listing->tree, id)->is_virtual)
            if_virtual = 0;
    }
    TableColumn *column = table.columns;
    *column++ = (TableColumn){"thread", COLUMN_NUMERIC};
    *column++ = (TableColumn){"pid", COLUMN_NUMERIC};
    *column++ = (TableColumn){"tid", COLUMN_JSON_ONLY};
    *column++ = (TableColumn){"invocations", COLUMN_JSON_ONLY};
    for (size_t i = 0; i < G_N_ELEMENTS(METRIC_COLUMNS); i++)
        *column++ = (TableColumn){METRIC_COLUMNS[i].column,
                                  listing->metrics[i] ? COLUMN_NUMERIC : COLUMN_JSON_ONLY};
    *column++ = (TableColumn){"cpu_ns", if_recorded};
    *column++ = (TableColumn){"start_ns", if_recorded};
    *column++ = (TableColumn){"end_ns", if_recorded};
    *column++ = (TableColumn){"program", COLUMN_JSON_ONLY};
    *column++ = (TableColumn){"name", 0};
    *column++ = (TableColumn){"node", tells_processes_apart(listing->nodes) ? 0 : COLUMN_JSON_ONLY};
    *column++ = (TableColumn){"entry", 0};
    *column = (TableColumn){"kind", if_virtual};
    table_print(&table);
    figures_note_limit(listing->sums->len, limit);
}

static int compare_weights(const void *left, const void *right)
{
    const ThreadSum *a = left, *b = right;
    return COMPARE(b->weights[SORT_KEY], a->weights[SORT_KEY]);
}

static bool run_threads(Shell *shell, const Arguments *arguments, GError **error)
{
    const Graph *graph = arguments->at[0].graph;
    const char *by = arguments->options[BY];
    g_auto(ThreadRows) listing = {.tree = graph->tree};
    uint32_t limit = UINT32_MAX;
    if (arguments->options[LIMIT] && !figures_read_limit(arguments->options[LIMIT], &limit, error))
        return false;
    if (by &&
        !(listing.metrics[SORT_KEY] = weights_new(graph->tree, by, shell_prices(shell), error)))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(METRIC_COLUMNS); i++)
        listing.metrics[i] = weights_new(graph->tree, METRIC_COLUMNS[i].metric, NULL, NULL);
    listing.sums = threads_sum(graph, listing.metrics, SORT_KEY + 1);
    g_array_sort(listing.sums, compare_weights);
    if (text_wants_json() || has_several_processes(graph->tree))
        listing.nodes =
            nodes_new(graph->tree, context_channels(shell_context(shell)), NODES_DEFAULT_DEPTH);
    print_threads(&listing, limit);
    return true;
}

static const Command commands[] = {
    {.name = "threads",
     .parameters = {GRAPH_OR_G},
     .options = {[BY] = WEIGHTS_OPTION, [LIMIT] = LIMIT_OPTION},
     .run = run_threads,
     .help = "List the threads, with their calls, waiting, bytes and CPU time",
     .example = "threads --by bytes"},
};
COMMAND_TOPIC("Reports", commands)

#include "graphsh/commands/compaction.h"
#include "graphsh/format/label.h"
#include "graphsh/model/forest.h"
#include "graphsh/profile/weights.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/table.h"

static bool run_count(Shell *shell G_GNUC_UNUSED, const Arguments *arguments,
                      GError **error G_GNUC_UNUSED)
{
    /* A number reads the same as text and as JSON. */
    table_print_json(json_integer(bitset_count(arguments->at[0].graph->members)));
    return true;
}

typedef struct {
    const CallTree *tree;
    const InvocationId *order; /* by row */
    const Forest *forest;
} InvocationRows;

static void fill_invocation(const void *data, size_t row, Cell *cells)
{
    const InvocationRows *listing = data;
    const CallTree *tree = listing->tree;
    InvocationId id = listing->order[row], caller = forest_caller(listing->forest, id);
    const TreeSite *site = tree_site(tree, tree_site_of(tree, id));
    const TreeFunction *function = tree_function(tree, site->function);
    const TreeThread *thread = tree_thread(tree, tree_thread_of(tree, id));
    *cells++ = INTEGER_CELL(id);
    *cells++ = TEXT_CELL(function->name);
    *cells++ = INTEGER_CELL(thread->number);
    *cells++ = thread->pid ? INTEGER_CELL(thread->pid) : NULL_CELL;
    *cells++ = caller != NO_ID ? INTEGER_CELL(caller) : NULL_CELL;
    *cells++ = text_cell_or_null(function->module);
    *cells++ = text_cell_or_null(site->call_file);
    *cells++ = site->call_line ? INTEGER_CELL(site->call_line) : NULL_CELL;
    *cells++ = FLAG_CELL(site->flags & FRAME_INLINED);
    *cells++ = FLAG_CELL(site->flags & FRAME_RECOVERED);
    *cells = FLAG_CELL(forest_edge(listing->forest, id) & EDGE_LINK);
}

static void print_invocations(const InvocationRows *listing, size_t rows)
{
    Table table = {
        .columns = {{"id", COLUMN_NUMERIC},
                    {"name", 0},
                    {"thread", COLUMN_NUMERIC},
                    {"pid", COLUMN_NUMERIC},
                    {"caller", COLUMN_NUMERIC},
                    {"module", 0},
                    {"call_file", COLUMN_JSON_ONLY},
                    {"call_line", COLUMN_JSON_ONLY},
                    {"inlined", COLUMN_JSON_ONLY},
                    {"recovered", COLUMN_JSON_ONLY},
                    {"linked", COLUMN_JSON_ONLY}},
        .rows = rows,
        .fill = fill_invocation,
        .data = listing,
    };
    table_print(&table);
}

static bool run_list(Shell *shell G_GNUC_UNUSED, const Arguments *arguments,
                     GError **error G_GNUC_UNUSED)
{
    const Graph *graph = arguments->at[0].graph;
    g_autoptr(Forest) forest = forest_new(graph);
    g_autofree InvocationId *order = g_new(InvocationId, bitset_count(graph->members));
    size_t rows = 0;
    BITSET_FOR_EACH(id, graph->members)
        order[rows++] = id;
    print_invocations(&(InvocationRows){graph->tree, order, forest}, rows);
    return true;
}

static void print_tree_as_rows(const Graph *graph, const Forest *forest)
{
    g_autofree InvocationId *order = g_new(InvocationId, bitset_count(graph->members));
    size_t rows = 0;
    uint32_t depth = 0;
    for (InvocationId id = forest_first_root(forest); id != NO_ID;
         id = forest_next(forest, id, &depth))
        order[rows++] = id;
    print_invocations(&(InvocationRows){graph->tree, order, forest}, rows);
}

/* A line of `tree` but for its indent and its numbers, safe to show. */
typedef struct {
    GString *name, *remarks; /* NULL until it is needed */
} SiteText;

static void clear_site_text(void *element)
{
    const SiteText *text = element;
    if (!text->name)
        return;
    g_string_free(text->name, true);
    g_string_free(text->remarks, true);
}

static SiteText site_text_new(const CallTree *tree, TreeSiteId site)
{
    const TreeFunction *function = tree_function(tree, tree_site(tree, site)->function);
    g_autoptr(GString) remarks = g_string_new(NULL);
    label_append_marks(remarks, label_marks(tree, site), 1);
    g_autofree char *hint = label_hint(function, function->hint);
    if (hint)
        g_string_append_printf(remarks, "  (%s)", hint);
    const SiteText text = {g_string_new(NULL), g_string_new(NULL)};
    text_append_visible(text.name, function->brief);
    text_append_visible(text.remarks, remarks->str);
    return text;
}

static void print_tree_as_text(const CallTree *tree, const Forest *forest)
{
    enum { BATCH_BYTES = 1 << 14 };
    g_autoptr(GArray) sites = g_array_new(false, true, sizeof(SiteText));
    g_array_set_clear_func(g_array_set_size(sites, tree_summary(tree)->sites), clear_site_text);
    g_autoptr(GString) lines = g_string_new(NULL);
    uint32_t depth = 0;
    for (InvocationId id = forest_first_root(forest); id != NO_ID;
         id = forest_next(forest, id, &depth)) {
        SiteText *text = &g_array_index(sites, SiteText, tree_site_of(tree, id));
        if (!text->name)
            *text = site_text_new(tree, tree_site_of(tree, id));
        text_append_spaces(lines, 2 * (size_t)depth);
        g_string_append_len(lines, text->name->str, (gssize)text->name->len);
        tree_append_numbers(tree, id, lines);
        if (text->remarks->len > 0)
            g_string_append(lines, text->remarks->str);
        if (g_string_append_c(lines, '\n')->len < BATCH_BYTES)
            continue;
        text_print(lines->str);
        g_string_truncate(lines, 0);
        if (text_is_unwanted())
            return;
    }
    text_print(lines->str);
}

static bool run_tree(Shell *shell, const Arguments *arguments, GError **error)
{
    const Graph *graph = arguments->at[0].graph;
    if (graph->levels || arguments->options[0])
        return compaction_print_tree(shell, graph, arguments->options[0], error);
    g_autoptr(Forest) forest = forest_new(graph);
    if (text_wants_json())
        print_tree_as_rows(graph, forest);
    else
        print_tree_as_text(graph->tree, forest);
    return true;
}

static bool run_stats(Shell *shell, const Arguments *arguments G_GNUC_UNUSED,
                      GError **error G_GNUC_UNUSED)
{
    const TreeSummary *summary = tree_summary(shell_tree(shell));
    const Field fields[] = {
        {"threads", INTEGER_CELL(summary->threads)},
        {"traces", INTEGER_CELL(summary->stacks)},
        {"cut_traces", INTEGER_CELL(summary->cut_stacks)},
        {"frames", INTEGER_CELL(summary->frames)},
        {"invocations", INTEGER_CELL(summary->invocations)},
        {"invocations_per_trace",
         summary->stacks ? REAL_CELL(summary->invocations / (double)summary->stacks) : NULL_CELL},
    };
    table_print_record(fields, G_N_ELEMENTS(fields));
    return true;
}

static void fill_mark(const void *data, size_t row, Cell *cells)
{
    const TreeMark *mark = tree_mark(data, (uint32_t)row);
    *cells++ = DURATION_CELL(mark->time_ns);
    *cells++ = mark->next < tree_summary(data)->invocations ? INTEGER_CELL(mark->next) : NULL_CELL;
    *cells = TEXT_CELL(mark->text);
}

static bool run_marks(Shell *shell, const Arguments *arguments G_GNUC_UNUSED,
                      GError **error G_GNUC_UNUSED)
{
    const CallTree *tree = shell_tree(shell);
    Table table = {
        .columns = {{"time_ns", COLUMN_NUMERIC}, {"next", COLUMN_NUMERIC}, {"text", 0}},
        .rows = tree_summary(tree)->marks,
        .fill = fill_mark,
        .data = tree,
    };
    table_print(&table);
    return true;
}

static const Command commands[] = {
    {.name = "count",
     .parameters = {GRAPH_OR_G},
     .run = run_count,
     .help = "Print the number of members",
     .example = "put recv* R; count R"},
    {.name = "list",
     .parameters = {GRAPH_OR_G},
     .run = run_list,
     .help = "List the members in sequence order, with their callers",
     .example = "put recv* R; list R"},
    {.name = "tree",
     .parameters = {GRAPH_OR_G},
     .options = {WEIGHTS_OPTION},
     .run = run_tree,
     .help = "Print each member under its caller or, if compacted or with --by, each box",
     .example = "put recv* R; backward R G; tree R"},
    {.name = "marks",
     .run = run_marks,
     .help = "List the marks made while recording, each with the next invocation's number",
     .example = "marks"},
    {.name = "stats",
     .run = run_stats,
     .help = "Count the input's threads, stack traces, frames and invocations",
     .example = "stats"},
};
COMMAND_TOPIC("Reports", commands)

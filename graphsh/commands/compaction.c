/* A graph by its structure: a few boxes, which open where the user asks. */
#include "graphsh/commands/compaction.h"

#include "common/fail.h"
#include "graphsh/commands/figures.h"
#include "graphsh/compaction/compaction.h"
#include "graphsh/compaction/levels.h"
#include "graphsh/format/label.h"
#include "graphsh/model/names.h"
#include "graphsh/shell/command.h"

enum { MAX_ALIGNED_COLUMNS = 72, BAR_COLUMNS = 10, EIGHTHS = 8 };

static bool run_compact(Shell *shell G_GNUC_UNUSED, const Arguments *arguments, GError **error)
{
    Graph *graph = arguments->at[0].graph;
    const char *word = arguments->at[1].word;
    guint64 level = LEVEL_OF_FUNCTIONS;
    if (g_ascii_strcasecmp(word, "off") == 0)
        graph_set_levels(graph, NULL);
    else if (g_ascii_strcasecmp(word, "functions") == 0 ||
             g_ascii_string_to_unsigned(word, 10, 1, G_MAXUINT64, &level, NULL))
        levels_set(graph, (uint8_t)MIN(level, LEVEL_OF_FUNCTIONS));
    else
        return fail(error, "LEVEL is a whole number from 1, 'functions' or 'off', not '%s'", word);
    return true;
}

static bool change_level(const Arguments *arguments, LevelChange change, GError **error)
{
    const Argument *pattern = &arguments->at[0], *graph = &arguments->at[1];
    ChangeCounts counts;
    if (!levels_change(graph->graph, pattern->pattern, change, &counts, error))
        return false;
    if (counts.moved > 0)
        return true;
    if (!graph->graph->levels && change == CHANGE_EXPAND)
        text_note("%s is not compacted; begin with: compact %s 1", graph->word, graph->word);
    else if (counts.matched == 0)
        text_note("no box of %s matches %s; 'boxes %s' lists them", graph->word, pattern->word,
                  graph->word);
    else
        text_note("what matches %s is at the %s level already", pattern->word,
                  change == CHANGE_EXPAND ? "innermost" : "outermost");
    return true;
}

static bool run_expand(Shell *shell G_GNUC_UNUSED, const Arguments *arguments, GError **error)
{
    return change_level(arguments, CHANGE_EXPAND, error);
}

static bool run_collapse(Shell *shell G_GNUC_UNUSED, const Arguments *arguments, GError **error)
{
    return change_level(arguments, arguments->options[0] ? CHANGE_COLLAPSE_WHOLE : CHANGE_COLLAPSE,
                        error);
}

typedef struct {
    const Compaction *compaction;
    const Weights *weights;
    const CompactBoxId *order; /* by row */
} BoxRows;

static void fill_box(const void *data, size_t row, Cell *cells)
{
    const BoxRows *listing = data;
    const Compaction *compaction = listing->compaction;
    const CallTree *tree = compaction->graph->tree;
    const CompactBox *box = &compaction->boxes[listing->order[row]];
    const Prefix *prefix = compaction_prefix(compaction, listing->order[row]);
    *cells++ = INTEGER_CELL(box->first);
    *cells++ = TEXT_CELL(prefix->name);
    *cells++ = figures_weight_cell(listing->weights, box->total);
    *cells++ = figures_weight_cell(listing->weights, box->self);
    *cells++ =
        box->caller == NO_ID ? NULL_CELL : INTEGER_CELL(compaction->boxes[box->caller].first);
    *cells++ = INTEGER_CELL(prefix->level);
    *cells++ = text_cell_or_null(prefix->module);
    *cells++ = INTEGER_CELL(tree_thread(tree, tree_thread_of(tree, box->first))->number);
    *cells++ = INTEGER_CELL(box->invocations);
    *cells = FLAG_CELL(box->can_expand);
}

static void print_rows(const BoxRows *listing)
{
    const Table table = {
        .columns = {{"id", COLUMN_NUMERIC},
                    {"name", 0},
                    {"total", COLUMN_NUMERIC},
                    {"self", COLUMN_NUMERIC},
                    {"caller", COLUMN_NUMERIC},
                    {"level", COLUMN_NUMERIC},
                    {"module", 0},
                    {"thread", COLUMN_JSON_ONLY},
                    {"invocations", COLUMN_JSON_ONLY},
                    {"expandable", COLUMN_JSON_ONLY}},
        .rows = listing->compaction->count,
        .fill = fill_box,
        .data = listing,
    };
    table_print(&table);
}

/* Names the module wherever control enters one. Each label also works as a pattern. */
static void spell_label(const Compaction *compaction, CompactBoxId id, GString *line)
{
    const CompactBox *box = &compaction->boxes[id];
    const Prefix *prefix = compaction_prefix(compaction, id);
    g_autofree char *brief = name_shorten(prefix->name);
    g_autoptr(GString) label = g_string_new(NULL);
    compaction_append_label(compaction, id, brief, label);
    const char *above =
        box->caller == NO_ID ? "" : compaction_prefix(compaction, box->caller)->module;
    if (*prefix->module && prefix->level > 1 && !g_str_equal(above, prefix->module))
        g_string_append_printf(label, "@%s", prefix->module);
    if (prefix->function)
        label_append_marks(label, label_name_marks(prefix->function), 1);
    text_append_spaces(g_string_truncate(line, 0), 2 * (size_t)box->depth);
    text_append_visible(line, label->str);
}

static void append_weight(const BoxRows *listing, uint64_t weight, GString *line)
{
    const uint64_t whole = listing->compaction->total;
    const double share = whole ? (double)weight / (double)whole : 0;
    g_autofree char *amount = weights_format(listing->weights, weight);
    const char *unit = weights_cost_unit(listing->weights);
    const size_t width = strlen("1.234e-05") + (unit ? strlen(" ") + text_width(unit) : 0);
    text_append_spaces(line, width + 1 - MIN(text_width(amount), width));
    g_string_append_printf(line, "%s %5.1f%%", amount, 100 * share);
    int eighths = (int)(share * BAR_COLUMNS * EIGHTHS);
    if (eighths > 0)
        g_string_append_c(line, ' ');
    /* Unicode has the blocks from full to one eighth in a row. */
    for (; eighths > 0; eighths -= EIGHTHS)
        g_string_append_unichar(line, (gunichar)(0x2588 + MAX(EIGHTHS - eighths, 0)));
}

static void print_outline(const BoxRows *listing)
{
    const Compaction *compaction = listing->compaction;
    if (text_wants_json()) {
        print_rows(listing);
        return;
    }
    g_autoptr(GString) line = g_string_new(NULL);
    size_t width = 0;
    for (CompactBoxId id = 0; id < compaction->count && width < MAX_ALIGNED_COLUMNS; id++) {
        spell_label(compaction, id, line);
        width = CLAMP(text_width(line->str), width, MAX_ALIGNED_COLUMNS);
    }
    for (uint32_t row = 0; row < compaction->count && !text_is_unwanted(); row++) {
        spell_label(compaction, listing->order[row], line);
        text_append_spaces(line, width - MIN(text_width(line->str), width));
        append_weight(listing, compaction->boxes[listing->order[row]].total, line);
        text_print(g_string_append_c(line, '\n')->str);
    }
}

static CompactBoxId *order_by_id(const Compaction *compaction)
{
    g_autoptr(Bitset) firsts = bitset_new(compaction->graph->members->size);
    for (CompactBoxId id = 0; id < compaction->count; id++)
        bitset_add(firsts, compaction->boxes[id].first);
    CompactBoxId *order = g_new(CompactBoxId, compaction->count), *next = order;
    BITSET_FOR_EACH(id, firsts)
        *next++ = compaction->places[compaction->profile->path_of[id]].box;
    return order;
}

static bool report(const Shell *shell, const Graph *graph, const char *by,
                   CompactBoxId *(*arrange)(const Compaction *), void (*print)(const BoxRows *),
                   GError **error)
{
    g_autoptr(Weights) weights = weights_new(graph->tree, by, shell_prices(shell), error);
    if (!weights)
        return false;
    g_autoptr(Compaction) compaction = compaction_new(graph, weights);
    g_autofree CompactBoxId *order = arrange(compaction);
    print(&(BoxRows){compaction, weights, order});
    return true;
}

bool compaction_print_tree(Shell *shell, const Graph *graph, const char *by, GError **error)
{
    return report(shell, graph, by, compaction_depth_first, print_outline, error);
}

static bool run_boxes(Shell *shell, const Arguments *arguments, GError **error)
{
    return report(shell, arguments->at[0].graph, arguments->options[0], order_by_id, print_rows,
                  error);
}

static const Command commands[] = {
    {.name = "compact",
     .parameters = {REQUIRED(ARG_GRAPH, "D"), REQUIRED(ARG_WORD, "LEVEL")},
     .run = run_compact,
     .help = "Show D by module, package or class: LEVEL is 1 (outermost) and up, functions or off",
     .example = "compact G 1; tree G"},
    {.name = "expand",
     .parameters = {REQUIRED(ARG_PATTERN, "PATTERN"), REQUIRED(ARG_GRAPH, "D")},
     .run = run_expand,
     .help = "Open the matching boxes by one level",
     .example = "compact G 1; expand libc G; tree G"},
    {.name = "collapse",
     .parameters = {REQUIRED(ARG_PATTERN, "PATTERN"), REQUIRED(ARG_GRAPH, "D")},
     .options = {{"--whole", NULL}},
     .run = run_collapse,
     .help = "Close the matching boxes by one level; with --whole, also their neighbours of the "
             "same outer name",
     .example = "compact G 2; collapse @libc G; tree G"},
    {.name = "boxes",
     .parameters = {GRAPH_OR_G},
     .options = {WEIGHTS_OPTION},
     .run = run_boxes,
     .help = "List the boxes of a graph as compacted, with their weights and callers",
     .example = "compact G 1; boxes G --by wait"},
};
COMMAND_TOPIC("Compaction", commands)

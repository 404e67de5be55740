#include "common/fail.h"
#include "common/id_table.h"
#include "graphsh/commands/compared_input.h"
#include "graphsh/commands/figures.h"
#include "graphsh/commands/render.h"
#include "graphsh/view/diff_view.h"

#define SCALES "run|request|total" /* in the order of DiffScale */

enum { BY, PER, FILTER, PICTURE, LIMIT };
enum { INNERMOST_NAMES = 3 };

typedef struct {
    const Diff *diff;
    GPtrArray *texts;    /* of the row that was asked for last */
    GHashTable *endings; /* from the two innermost names to the number of rows with them */
} DiffRows;

static Cell figure_cell(const DiffRows *listing, double value, bool with_sign)
{
    const Diff *diff = listing->diff;
    const Weights *weights = diff->sides[DIFF_AFTER].weights;
    return FIGURE_CELL(diff->scale == DIFF_PER_TOTAL ? value : weights_amount(weights, value),
                       table_keep(listing->texts, diff_format(diff, value, with_sign)));
}

/* Outermost first, as in folded stacks. */
static char *whole_path(const Diff *diff, PathId id)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (; id != NO_ID; id = diff_path(diff, id)->caller)
        g_ptr_array_add(names, (void *)diff_name(diff, id)->name);
    GString *text = g_string_new(NULL);
    for (guint i = names->len; i-- > 0;)
        g_string_append(g_string_append(text, names->pdata[i]), i ? ";" : "");
    return g_string_free(text, false);
}

static uint32_t caller_name(const Diff *diff, const DiffPath *path)
{
    return path->caller == NO_ID ? NO_ID : diff_path(diff, path->caller)->name;
}

static GHashTable *count_endings(const Diff *diff)
{
    GHashTable *endings = id_table_new();
    for (uint32_t row = 0; row < diff->shown; row++) {
        const DiffPath *path = diff_path(diff, g_array_index(diff->changes, PathId, row));
        const uint32_t known = id_table_get(endings, path->name, caller_name(diff, path));
        id_table_set(endings, path->name, caller_name(diff, path), known == NO_ID ? 1 : known + 1);
    }
    return endings;
}

/* The innermost names and, if other rows end alike, those that tell it from them. */
static char *brief_path(const DiffRows *listing, PathId id)
{
    const Diff *diff = listing->diff;
    const DiffPath *path = diff_path(diff, id);
    const bool is_alike = id_table_get(listing->endings, path->name, caller_name(diff, path)) > 1;
    GString *text = g_string_new(diff_name(diff, id)->brief);
    uint32_t steps = 1;
    for (bool skips = false; (id = diff_path(diff, id)->caller) != NO_ID; steps++) {
        const bool is_named = steps < INNERMOST_NAMES || (is_alike && diff_is_landmark(diff, id));
        if (is_named || !skips)
            g_string_append_printf(text, " < %s", is_named ? diff_name(diff, id)->brief : "…");
        skips = !is_named;
    }
    return g_string_free(text, false);
}

static void fill_change(const void *data, size_t row, Cell *cells)
{
    const DiffRows *listing = data;
    const Diff *diff = listing->diff;
    const PathId id = g_array_index(diff->changes, PathId, row);
    const uint64_t *self = diff_self(diff, id);
    const double before = diff_scaled(diff, DIFF_BEFORE, self[DIFF_BEFORE]);
    const double change = diff_change(diff, self);
    g_ptr_array_set_size(listing->texts, 0);
    *cells++ = figure_cell(listing, before, false);
    *cells++ = figure_cell(listing, diff_scaled(diff, DIFF_AFTER, self[DIFF_AFTER]), false);
    *cells++ = figure_cell(listing, change, true);
    *cells++ = TEXT_CELL(diff->marks[id].sides == DIFF_IN_AFTER    ? "new"
                         : diff->marks[id].sides == DIFF_IN_BEFORE ? "gone"
                         : change > 0                              ? "more"
                                                                   : "less");
    *cells++ = TEXT_CELL(diff_name(diff, id)->name);
    *cells = TEXT_CELL(table_keep(listing->texts, whole_path(diff, id)));
    cells->shown = table_keep(listing->texts, brief_path(listing, id));
}

static void print_changes(Diff *diff, uint32_t limit)
{
    diff_show(diff, limit);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) endings = count_endings(diff);
    const Table table = {
        .columns = {{"before", COLUMN_NUMERIC},
                    {"after", COLUMN_NUMERIC},
                    {"change", COLUMN_NUMERIC},
                    {"status", 0},
                    {"name", COLUMN_JSON_ONLY},
                    {"path", 0}},
        .rows = diff->shown,
        .fill = fill_change,
        .data = &(DiffRows){diff, texts, endings},
    };
    table_print(&table);
    figures_note_limit(diff->changes->len, limit);
}

static char *summarise(const Diff *diff)
{
    const DiffSide *sides = diff->sides;
    const char *metric = weights_title(sides[DIFF_AFTER].weights);
    g_autoptr(GPtrArray) totals = g_ptr_array_new_with_free_func(g_free);
    for (int side = 0; side < DIFF_SIDES; side++) {
        const uint64_t total = diff->totals[side];
        g_ptr_array_add(totals, diff->scale == DIFF_PER_REQUEST
                                    ? diff_format(diff, diff_scaled(diff, side, total), false)
                                    : weights_format(sides[side].weights, total));
    }
    const char *before = totals->pdata[DIFF_BEFORE], *after = totals->pdata[DIFF_AFTER];
    if (diff->scale == DIFF_PER_REQUEST)
        return g_strdup_printf("By %s per request: %s before (%u requests), %s after (%u).", metric,
                               before, sides[DIFF_BEFORE].requests, after,
                               sides[DIFF_AFTER].requests);
    return g_strdup_printf("By %s%s: %s before, %s after.", metric,
                           diff->scale == DIFF_PER_TOTAL ? ", in percent of the total" : "", before,
                           after);
}

static bool draw(Diff *diff, const Arguments *arguments, const char *summary, uint32_t limit,
                 GError **error)
{
    diff_show(diff, arguments->options[LIMIT]
                        ? MIN(limit, DIFF_VIEW_MAX_CHANGES)
                        : MIN(diff_count_notable(diff), DIFF_VIEW_DEFAULT_CHANGES));
    g_autofree char *title =
        g_strdup_printf("From %s to %s", arguments->at[0].word, arguments->at[1].word);
    json_auto_t *view = diff_view_build(diff, title, summary);
    return render_view(view, arguments->options[PICTURE], error);
}

/* What is worked out for one side. */
typedef struct {
    const char *word;
    ComparedInput input;
    Weights *weights;
    uint32_t requests;
} Measured;

static void measured_clear(Measured *measured)
{
    weights_free(measured->weights);
    compared_input_clear(&measured->input);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Measured, measured_clear)

static bool choose_weights(Measured *side, const char *by, Prices *prices, GError **error)
{
    side->weights = weights_new(side->input.graph->tree, by, prices, error);
    if (!side->weights)
        g_prefix_error(error, "%s: ", side->word);
    return side->weights != NULL;
}

static bool count_requests(Measured *side, DiffScale scale, GError **error)
{
    if (scale != DIFF_PER_REQUEST)
        return true;
    side->requests = compared_input_count_requests(&side->input);
    return side->requests > 0 ||
           fail(error, "%s has no request to divide by; try --per total", side->word);
}

static bool check_units(const Measured *before, const Measured *after, GError **error)
{
    const SampleUnit a = weights_unit(before->weights), b = weights_unit(after->weights);
    return (g_str_equal(a.kind, b.kind) && g_str_equal(a.unit, b.unit)) ||
           fail(error, "%s has %s (%s) and %s has %s (%s); --per total compares their shares",
                before->word, a.kind, a.unit, after->word, b.kind, b.unit);
}

static bool run_diff(Shell *shell, const Arguments *arguments, GError **error)
{
    const char *const *options = arguments->options;
    uint32_t limit, scale;
    g_auto(Measured) before = {.word = arguments->at[0].word};
    g_auto(Measured) after = {.word = arguments->at[1].word};
    if (!figures_read_limit(options[LIMIT], &limit, error) ||
        !figures_read_choice("--per", SCALES, options[PER], &scale, error) ||
        !compared_input_open(&before.input, shell, &arguments->at[0], options[FILTER], error) ||
        !compared_input_open(&after.input, shell, &arguments->at[1], options[FILTER], error))
        return false;
    const bool both_have_samples =
        tree_sample_unit(before.input.graph->tree) && tree_sample_unit(after.input.graph->tree);
    const char *by = options[BY] || both_have_samples ? options[BY] : "count";
    if (!choose_weights(&before, by, shell_prices(shell), error) ||
        !choose_weights(&after, by, shell_prices(shell), error))
        return false;
    weights_share_step(before.weights, after.weights);
    if (!count_requests(&before, scale, error) || !count_requests(&after, scale, error) ||
        (scale != DIFF_PER_TOTAL && !check_units(&before, &after, error)))
        return false;

    g_autoptr(Diff) diff =
        diff_new(&(DiffSide){before.input.graph, before.weights, before.requests},
                 &(DiffSide){after.input.graph, after.weights, after.requests}, scale);
    g_autofree char *summary = summarise(diff);
    if (options[PICTURE] && !draw(diff, arguments, summary, limit, error))
        return false;
    text_note("%s", summary);
    for (guint i = 0; i < diff->rebuilt->len; i++)
        text_note("%s was rebuilt, so ?? stands for all of its functions that have no symbol",
                  (const char *)diff->rebuilt->pdata[i]);
    if (!options[LIMIT] && limit == FIGURES_DEFAULT_ROWS)
        limit = MIN(limit, diff_count_notable(diff));
    print_changes(diff, limit);
    return true;
}

static const Command commands[] = {
    {.name = "diff",
     .parameters = {REQUIRED(ARG_GRAPH_OR_FILE, "BEFORE"),
                    OPTIONAL(ARG_GRAPH_OR_FILE, "AFTER", "G")},
     .options = {[BY] = WEIGHTS_OPTION,
                 [PER] = {"--per", SCALES},
                 [FILTER] = {"--filter", "COMMANDS"},
                 [PICTURE] = {"--picture", "FILE"},
                 [LIMIT] = LIMIT_OPTION},
     .run = run_diff,
     .help = "Compare two files or graphs by call path, in a table and a picture",
     .example = "follow 0 R; diff server.heddle R --per request --picture changes.svg"},
};
COMMAND_TOPIC("Reports", commands)

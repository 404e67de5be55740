#include "common/fail.h"
#include "graphsh/commands/compared_input.h"
#include "graphsh/commands/figures.h"
#include "graphsh/commands/render.h"
#include "graphsh/commands/topology.h"
#include "graphsh/format/amounts.h"
#include "graphsh/topology/formula_text.h"
#include "graphsh/view/topology_view.h"

#include <inttypes.h>
#include <string.h>

#define MAX_N UINT64_C(1000000000000)

enum { AT, DEPTH, BY, FILTER, PICTURE };

/* A parsed "n=4", with the rest of its word. */
typedef struct {
    size_t name_length;
    uint64_t n;
    const char *rest;
} Setting;

static bool read_setting(const char *word, Setting *setting)
{
    const size_t length = strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
    if (length == 0 || g_ascii_isdigit(*word) || word[length] != '=' ||
        !g_ascii_isdigit(word[length + 1]))
        return false;
    char *rest;
    setting->name_length = length;
    setting->n = g_ascii_strtoull(word + length + 1, &rest, 10);
    setting->rest = rest;
    return setting->n <= MAX_N;
}

static bool check_name(const char *word, const Setting *setting, const char *parameter,
                       GError **error)
{
    return (strlen(parameter) == setting->name_length && g_str_has_prefix(word, parameter)) ||
           fail(error, "the parameter is %s, but '%s' names another", parameter, word);
}

static bool read_run(const char *word, const char *parameter, Setting *setting, GError **error)
{
    if (!read_setting(word, setting) || setting->rest[0] != ':' || setting->rest[1] == '\0')
        return fail(error,
                    "a run is written as n=4:FILE, with a whole number up to 10^12, not as '%s'",
                    word);
    setting->rest++;
    return check_name(word, setting, parameter, error);
}

static bool read_at(const char *word, const char *parameter, uint64_t *at, GError **error)
{
    Setting setting;
    if (!read_setting(word, &setting) || *setting.rest)
        return fail(error, "--at takes %s=1000 or another whole number up to 10^12, not '%s'",
                    parameter, word);
    *at = setting.n;
    return check_name(word, &setting, parameter, error);
}

/* Only the map is kept, so one run at a time is in memory. */
static Map *measure_run(Shell *shell, const char *files, const Arguments *arguments, GError **error)
{
    const char *const *options = arguments->options;
    g_auto(GStrv) paths = g_strsplit(files, ",", g_file_test(files, G_FILE_TEST_EXISTS) ? 1 : -1);
    g_auto(ComparedInput) input = {0};
    if (!compared_input_open_files(&input, shell, (const char *const *)paths, options[FILTER],
                                   error))
        return NULL;
    Map *map = topology_of_graph(input.shell, input.graph, options[DEPTH], options[BY], error);
    if (!map)
        g_prefix_error(error, "%s: ", files);
    return map;
}

static void clear_run(void *run)
{
    map_free(((MeasuredRun *)run)->map);
}

static bool weigh_alike(const Map *a, const Map *b)
{
    return g_str_equal(a->figures[FIGURE_WEIGHT].title, b->figures[FIGURE_WEIGHT].title) &&
           g_str_equal(a->figures[FIGURE_WEIGHT].unit, b->figures[FIGURE_WEIGHT].unit);
}

static Growth *measure_runs(Shell *shell, const Arguments *arguments, const char *parameter,
                            GError **error)
{
    const size_t count = arguments->rest_count + 1;
    g_autofree Setting *settings = g_new(Setting, count);
    for (size_t i = 0; i < count; i++)
        if (!read_run(i ? arguments->rest[i - 1].text : arguments->at[0].word, parameter,
                      &settings[i], error))
            return NULL;
    g_autoptr(GArray) runs = ARRAY_OF(MeasuredRun);
    g_array_set_clear_func(runs, clear_run);
    for (size_t i = 0; i < count; i++) {
        const MeasuredRun run = {settings[i].n,
                                 measure_run(shell, settings[i].rest, arguments, error)};
        if (!run.map)
            return NULL;
        g_array_append_val(runs, run);
        if (!weigh_alike(run.map, g_array_index(runs, MeasuredRun, 0).map)) {
            fail(error, "%s and %s have samples of different kinds", settings[0].rest,
                 settings[i].rest);
            return NULL;
        }
    }
    return growth_new((MeasuredRun *)runs->data, runs->len, parameter);
}

typedef struct {
    const Growth *growth;
    const uint64_t *at; /* or NULL */
} FitRows;

static json_t *take_string(char *text)
{
    g_autofree char *own = text;
    return own ? json_string(own) : json_null();
}

static json_t *value_at(const Formula *formula, uint64_t n)
{
    const Fraction exact = formula_exactly_at(formula, n);
    if (formula->exponent == 0 && exact.denominator == 1 && exact.numerator >= 0 &&
        exact.numerator <= INT64_MAX)
        return json_integer((json_int_t)exact.numerator);
    return formula_holds(formula) && formula_at(formula, n) >= 0
               ? json_real(amount_of_steps(formula_at(formula, n), formula->exponent))
               : json_null();
}

static json_t *describe_fit(const Formula *formula, const char *parameter)
{
    const bool holds = formula_holds(formula);
    return json_pack("{s:s, s:o, s:o, s:[o, o], s:i}", "kind", FIT_NAMES[formula->kind], "formula",
                     take_string(holds ? formula_text_expression(formula, parameter, NULL) : NULL),
                     "error", holds ? json_real(formula->error) : json_null(), "observed",
                     topology_json_figure(formula->least, formula->exponent),
                     topology_json_figure(formula->most, formula->exponent), "runs",
                     (int)formula->runs);
}

static void write_formulas(json_t *object, const Map *map, PartKind kind, PartId id,
                           const void *data)
{
    const FitRows *report = data;
    const char *parameter = report->growth->parameter;
    json_auto_t *fits = json_object();
    json_auto_t *extrapolated = json_object();
    for (Figure figure = 0; figure < FIGURE_KINDS; figure++) {
        const char *field = map->figures[figure].field;
        if (!map_reports(map, kind, figure))
            continue;
        json_object_set_new(object, field, json_null());
        if (map_part(map, kind, id)->figures[figure] == FIGURE_UNKNOWN)
            continue;
        const Formula *formula = growth_formula(report->growth, id, figure);
        json_object_set_new(object, field,
                            take_string(formula_text_whole(formula, parameter, NULL)));
        json_object_set_new(fits, field, describe_fit(formula, parameter));
        if (report->at)
            json_object_set_new(extrapolated, field, value_at(formula, *report->at));
    }
    if (text_format() != FORMAT_CSV)
        json_object_set(object, "fits", fits);
    if (report->at)
        json_object_set(object, "extrapolated", extrapolated);
}

enum { COLUMNS = 6 };

static void add_row(GPtrArray *texts, const FitRows *report, PartId id, Figure figure,
                    const char *subject)
{
    const FigureInfo *info = &report->growth->map->figures[figure];
    const Formula *formula = growth_formula(report->growth, id, figure);
    const char *unit = figure == FIGURE_BYTES ? NULL : info->unit;
    g_ptr_array_add(texts, g_strdup(subject));
    const bool is_short = map_is_lower_bound(report->growth->map, id, figure);
    g_ptr_array_add(texts, g_strconcat(info->title, is_short ? ", at least" : "", NULL));
    g_ptr_array_add(texts, formula_holds(formula)
                               ? formula_text_expression(formula, report->growth->parameter, unit)
                               : NULL);
    g_ptr_array_add(texts, formula_text_verdict(formula));
    g_ptr_array_add(texts, formula_text_interval(formula, unit));
    g_ptr_array_add(texts, report->at ? formula_text_at(formula, *report->at, unit) : NULL);
}

/* A figure that is 0 in every run gets no row. */
static void add_rows(GPtrArray *texts, const FitRows *report, PartKind kind, PartId id)
{
    const Map *map = report->growth->map;
    const MapPart *part = map_part(map, kind, id);
    g_autofree char *subject = kind == PART_NODE
                                   ? g_strdup(part->name)
                                   : g_strconcat(map_part(map, PART_NODE, part->from)->name, " -> ",
                                                 map_part(map, PART_NODE, part->to)->name, NULL);
    for (Figure figure = 0; figure < FIGURE_KINDS; figure++) {
        if (part->figures[figure] == FIGURE_UNKNOWN || part->figures[figure] == 0)
            continue;
        add_row(texts, report, id, figure, subject);
        *subject = '\0';
    }
}

static void fill_row(const void *data, size_t row, Cell *cells)
{
    const GPtrArray *texts = data;
    for (size_t i = 0; i < COLUMNS; i++) {
        const char *text = texts->pdata[row * COLUMNS + i];
        cells[i] = text ? TEXT_CELL(text) : NULL_CELL;
    }
}

static void print_table(const FitRows *report)
{
    const Map *map = report->growth->map;
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    for (PartKind kind = 0; kind < PART_KINDS; kind++)
        for (PartId id = 0; id < map->parts[kind]->len; id++)
            add_rows(texts, report, kind, id);
    g_autofree char *heading = report->at ? g_strdup_printf("extrapolated to %s=%" PRIu64,
                                                            report->growth->parameter, *report->at)
                                          : NULL;
    table_print(&(Table){.columns = {{"node or edge", 0},
                                     {"figure", 0},
                                     {"formula", 0},
                                     {"fit", 0},
                                     {"observed", 0},
                                     {heading, COLUMN_NUMERIC}},
                         .rows = texts->len / COLUMNS,
                         .fill = fill_row,
                         .data = texts});
}

static void print_report(const FitRows *report)
{
    const Growth *growth = report->growth;
    g_autofree char *basis = growth_describe_basis(growth);
    text_note("%s", basis);
    topology_print_notes(growth->map);
    if (!text_wants_json()) {
        print_table(report);
        return;
    }
    json_t *whole = json_pack("{s:s, s:i, s:[I, I], s:o}", "parameter", growth->parameter, "runs",
                              (int)growth->runs, "range", (json_int_t)growth->least_n,
                              (json_int_t)growth->most_n, "extrapolated_to",
                              report->at ? json_integer((json_int_t)*report->at) : json_null());
    topology_print_json(whole, growth->map, write_formulas, report);
}

static bool run_fit(Shell *shell, const Arguments *arguments, GError **error)
{
    const char *const *options = arguments->options;
    const char *first = arguments->at[0].word;
    g_autofree char *parameter = g_strndup(first, strcspn(first, "="));
    Setting setting;
    uint64_t at = 0;
    if (!read_run(first, parameter, &setting, error) ||
        (options[AT] && !read_at(options[AT], parameter, &at, error)))
        return false;
    g_autoptr(Growth) growth = measure_runs(shell, arguments, parameter, error);
    if (!growth)
        return false;
    const FitRows report = {growth, options[AT] ? &at : NULL};
    if (options[PICTURE]) {
        g_autofree char *title = g_strconcat("Topology as a function of ", parameter, NULL);
        json_auto_t *view = topology_view_build_growth(growth, report.at, title);
        if (!render_view(view, options[PICTURE], error))
            return false;
    }
    print_report(&report);
    return true;
}

static const Command commands[] = {
    {.name = "fit",
     .parameters = {REQUIRED(ARG_WORD, "n=N:FILE")},
     .rest = "n=N:FILE",
     .options = {[AT] = {"--at", "n=N"},
                 [DEPTH] = DEPTH_OPTION,
                 [BY] = WEIGHTS_OPTION,
                 [FILTER] = {"--filter", "COMMANDS"},
                 [PICTURE] = {"--picture", "FILE"}},
     .run = run_fit,
     .help = "Give the topology's figures as formulas, from runs at several values of a parameter",
     .example = "fit n=1:server.heddle n=2:server.heddle n=4:server.heddle --at n=1000"},
};
COMMAND_TOPIC("Reports", commands)

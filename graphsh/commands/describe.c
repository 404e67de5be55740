/* All that is known of a function, to help in choosing a name for it. */
#include "common/fail.h"
#include "common/order.h"
#include "graphsh/format/label.h"
#include "graphsh/profile/usage.h"
#include "graphsh/requests/function_hints.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/table.h"

#include <inttypes.h>

/* Each function takes a pass over the selection. The other limit is on text alone. */
enum { MAX_FUNCTIONS = 20, MAX_LISTED = 12, KEY_WIDTH = 13 };

static const TreeSite *known_site(const CallTree *tree, const UsageRow *neighbour)
{
    const TreeSite *site =
        neighbour->direct == NO_ID ? NULL : tree_site(tree, tree_site_of(tree, neighbour->direct));
    return site && site->call_line ? site : NULL;
}

/* A trace has the lines of calls, not of definitions: this is the lowest of its callees'. */
static const TreeSite *line_inside(const CallTree *tree, const Usage *usage)
{
    const TreeSite *lowest = NULL;
    for (guint i = 0; i < usage->callees->len; i++) {
        const TreeSite *site = known_site(tree, &g_array_index(usage->callees, UsageRow, i));
        if (site && (!lowest || site->call_line < lowest->call_line))
            lowest = site;
    }
    return lowest;
}

static json_t *neighbours_json(const CallTree *tree, const GArray *neighbours)
{
    json_t *list = json_array();
    for (guint i = 0; i < neighbours->len; i++) {
        const UsageRow *neighbour = &g_array_index(neighbours, UsageRow, i);
        const TreeFunction *function = tree_function(tree, neighbour->function);
        const TreeSite *site = known_site(tree, neighbour);
        json_array_append_new(list,
                              json_pack("{s:s, s:s?, s:I, s:s?, s:o?}", "name", function->name,
                                        "module", text_or_null(function->module), "count",
                                        (json_int_t)neighbour->sum.invocations, "call_file",
                                        site ? site->call_file : NULL, "call_line",
                                        site ? json_integer(site->call_line) : NULL));
    }
    return list;
}

/* Of a function's probed calls. */
typedef struct {
    uint32_t exact, bounded, unfinished;
    uint64_t min_ns, p50_ns, max_ns; /* of the exact ones */
} CallTimes;

static CallTimes find_times(const CallTree *tree, const Bitset *selection, TreeFunctionId function)
{
    CallTimes times = {0};
    g_autoptr(GArray) exact = ARRAY_OF(uint64_t);
    BITSET_FOR_EACH(id, selection) {
        if (tree_function_of(tree, id) != function || !tree_is_probed(tree, id))
            continue;
        const TreeCall call = tree_call(tree, id);
        if (call.flags & CALL_RETURNED)
            g_array_append_vals(exact, &(uint64_t){call.end_ns - call.start_ns}, 1);
        else
            ++*(call.flags & CALL_BOUNDED ? &times.bounded : &times.unfinished);
    }
    g_array_sort(exact, compare_uint64);
    times.exact = exact->len;
    if (times.exact > 0) {
        times.min_ns = g_array_index(exact, uint64_t, 0);
        times.p50_ns = g_array_index(exact, uint64_t, (times.exact - 1) / 2);
        times.max_ns = g_array_index(exact, uint64_t, times.exact - 1);
    }
    return times;
}

static json_t *times_json(const CallTimes *times)
{
    if (times->exact + times->bounded + times->unfinished == 0)
        return json_null();
    json_t *json =
        json_pack("{s:I, s:I, s:I}", "exact", (json_int_t)times->exact, "bounded",
                  (json_int_t)times->bounded, "unfinished", (json_int_t)times->unfinished);
    if (times->exact > 0)
        json_object_update_new(
            json, json_pack("{s:I, s:I, s:I}", "min_ns", (json_int_t)times->min_ns, "p50_ns",
                            (json_int_t)times->p50_ns, "max_ns", (json_int_t)times->max_ns));
    return json;
}

/* The fields that text and JSON share. */
static json_t *identity_json(Context *context, TreeFunctionId id, const Usage *usage)
{
    const CallTree *tree = context->tree;
    const TreeFunction *function = tree_function(tree, id);
    const TreeSite *inside = line_inside(tree, usage);
    json_t *json =
        json_pack("{s:s, s:s, s:s?, s:s?, s:s?}", "name", function->name, "original",
                  function->original, "named_by", name_source_word(function->source), "module",
                  text_or_null(function->module), "build_id", text_or_null(function->build_id));
    json_object_set_new(json, "offset",
                        function->address ? json_sprintf("0x%" PRIx64, function->address)
                                          : json_null());
    const char *file = inside ? inside->call_file : function->file;
    json_object_set_new(json, "file", *file ? json_string(file) : json_null());
    const FileSource file_source = inside ? FILE_BY_DEBUG_INFO : function->file_source;
    json_object_set_new(json, "file_by",
                        *file ? json_string(file_source_word(file_source)) : json_null());
    json_object_set_new(json, "line", inside ? json_integer(inside->call_line) : json_null());
    const Hint hint = function_hint(context, id);
    json_object_update_new(
        json, json_pack("{s:s?, s:s?}", "hint", hint.text, "hint_by", hint_kind_word(hint.kind)));
    json_object_set_new(json, "invocations", json_integer(usage->sum.invocations));
    return json;
}

static json_t *description_json(Context *context, TreeFunctionId function, const Usage *usage,
                                const Bitset *on_threads, const CallTimes *times)
{
    const CallTree *tree = context->tree;
    json_t *json = identity_json(context, function, usage), *threads = json_array();
    BITSET_FOR_EACH(thread, on_threads)
        json_array_append_new(threads, json_integer(tree_thread(tree, thread)->number));
    json_object_set_new(json, "threads", threads);
    json_object_set_new(json, "durations", times_json(times));
    json_object_set_new(json, "callers", neighbours_json(tree, usage->callers));
    json_object_set_new(json, "callees", neighbours_json(tree, usage->callees));
    json_object_set_new(json, "boundaries", neighbours_json(tree, usage->boundaries));
    return json;
}

G_GNUC_PRINTF(2, 3) static void print_field(const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *value = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    text_print_line("%-*s%s", KEY_WIDTH, key, value);
}

static void print_threads(const CallTree *tree, const Bitset *threads)
{
    g_autoptr(GString) text = g_string_new(NULL);
    uint32_t count = 0;
    BITSET_FOR_EACH(id, threads) {
        const TreeThread *thread = tree_thread(tree, id);
        if (++count <= MAX_LISTED)
            g_string_append_printf(text, "%st%u%s%s", count > 1 ? ", " : "", thread->number,
                                   *thread->name ? " " : "", thread->name);
    }
    if (count > MAX_LISTED)
        g_string_append_printf(text, ", +%u more", count - MAX_LISTED);
    print_field("threads", "%s", text->str);
}

static void print_times(const CallTimes *times)
{
    if (times->exact > 0) {
        g_autofree char *least = label_duration(times->min_ns);
        g_autofree char *median = label_duration(times->p50_ns);
        g_autofree char *most = label_duration(times->max_ns);
        print_field("durations", "%s to %s, median %s, in %u call%s", least, most, median,
                    times->exact, plural(times->exact));
    }
    if (times->bounded > 0)
        print_field("bounded", "%u call%s, whose true end was not seen", times->bounded,
                    plural(times->bounded));
    if (times->unfinished > 0)
        print_field("unfinished", "%u call%s", times->unfinished, plural(times->unfinished));
}

static void print_neighbours(const CallTree *tree, const char *key, const GArray *neighbours)
{
    if (neighbours->len == 0) {
        print_field(key, "-");
        return;
    }
    int width = g_snprintf(NULL, 0, "%u", g_array_index(neighbours, UsageRow, 0).sum.invocations);
    for (guint i = 0; i < MIN(neighbours->len, MAX_LISTED); i++) {
        const UsageRow *neighbour = &g_array_index(neighbours, UsageRow, i);
        const TreeSite *site = known_site(tree, neighbour);
        g_autofree char *place =
            site ? g_strdup_printf("  at %s:%u", site->call_file, site->call_line) : NULL;
        print_field(i == 0 ? key : "", "%*u %s%s", width, neighbour->sum.invocations,
                    tree_function(tree, neighbour->function)->brief, place ? place : "");
    }
    if (neighbours->len > MAX_LISTED)
        print_field("", "+%u more", neighbours->len - MAX_LISTED);
}

static void print_description(Context *context, TreeFunctionId id, const Usage *usage,
                              const Bitset *threads, const CallTimes *times)
{
    const CallTree *tree = context->tree;
    const TreeFunction *function = tree_function(tree, id);
    json_auto_t *identity = identity_json(context, id, usage);
    if (function->name == function->original)
        json_object_del(identity, "original");
    for (void *at = json_object_iter(identity); at; at = json_object_iter_next(identity, at)) {
        const json_t *value = json_object_iter_value(at);
        if (json_is_integer(value))
            print_field(json_object_iter_key(at), "%lld", json_integer_value(value));
        else if (json_is_string(value))
            print_field(json_object_iter_key(at), "%s", json_string_value(value));
    }
    print_times(times);
    print_threads(tree, threads);
    print_neighbours(tree, "callers", usage->callers);
    print_neighbours(tree, "callees", usage->callees);
    print_neighbours(tree, "boundaries", usage->boundaries);
}

static Bitset *find_threads(const CallTree *tree, const Bitset *selection, TreeFunctionId function)
{
    Bitset *threads = bitset_new(tree_summary(tree)->threads);
    BITSET_FOR_EACH(id, selection)
        if (tree_function_of(tree, id) == function)
            bitset_add(threads, tree_thread_of(tree, id));
    return threads;
}

static bool run_describe(Shell *shell, const Arguments *arguments, GError **error)
{
    const Graph *graph = arguments->at[1].graph;
    const CallTree *tree = graph->tree;
    g_autoptr(Bitset) selection =
        pattern_select_or_original(arguments->at[0].pattern, graph, error);
    if (!selection)
        return false;
    g_autoptr(GArray) functions = usage_rank_functions(tree, selection);
    if (functions->len == 0)
        return fail(error, "nothing in %s matches %s", arguments->at[1].word,
                    arguments->at[0].word);
    json_auto_t *list = json_array();
    for (guint i = 0; i < MIN(functions->len, MAX_FUNCTIONS) && !text_is_unwanted(); i++) {
        TreeFunctionId id = g_array_index(functions, UsageRow, i).function;
        g_auto(Usage) usage = usage_find(graph, NULL, selection, id);
        g_autoptr(Bitset) threads = find_threads(tree, selection, id);
        const CallTimes times = find_times(tree, selection, id);
        if (text_wants_json()) {
            json_array_append_new(
                list, description_json(shell_context(shell), id, &usage, threads, &times));
        } else {
            text_print(i > 0 ? "\n" : "");
            print_description(shell_context(shell), id, &usage, threads, &times);
        }
    }
    if (text_wants_json())
        table_print_json(json_incref(list));
    if (functions->len > MAX_FUNCTIONS)
        text_note("describe: %u functions match; these are the %d with most invocations",
                  functions->len, MAX_FUNCTIONS);
    return true;
}

static const Command commands[] = {
    {.name = "describe",
     .parameters = {REQUIRED(ARG_PATTERN, "PATTERN"), GRAPH_OR_G},
     .run = run_describe,
     .help = "Show where a function lies, its callers and callees, and the boundaries beneath it",
     .example = "describe main"},
};
COMMAND_TOPIC("Names", commands)

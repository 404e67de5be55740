#include "common/fail.h"
#include "graphsh/commands/requests.h"
#include "graphsh/export/formats.h"
#include "graphsh/requests/request_title.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/output_file.h"
#include "graphsh/shell/text.h"
#include "graphsh/view/view.h"

enum { OPTION_FORMAT, OPTION_BY, OPTION_REQUEST };

/* The graph's requests or, with --request, that one and those that were made for it. */
static GArray *choose_requests(Shell *shell, const Arguments *arguments, GError **error)
{
    Context *context = shell_context(shell);
    const Graph *graph = arguments->at[0].graph;
    const char *word = arguments->options[OPTION_REQUEST];
    if (!word)
        return selection_of_graph(context, graph);
    RequestId id;
    return request_parse_in_graph(shell, word, graph, arguments->at[0].word, &id, error)
               ? requests_family(context_requests(context), id)
               : NULL;
}

/* The one that all the others were made for, or NO_ID. */
static RequestId find_only_root(Context *context, const GArray *requests)
{
    if (requests->len == 0)
        return NO_ID;
    const RequestId first = g_array_index(requests, RequestId, 0);
    g_autoptr(GArray) family = requests_family(context_requests(context), first);
    g_autoptr(Bitset) members = bitset_new(requests_count(context_requests(context)));
    FOR_EACH(RequestId, id, family)
        bitset_add(members, *id);
    FOR_EACH(RequestId, id, requests)
        if (!bitset_has(members, *id))
            return NO_ID;
    return first;
}

static json_t *build_sequence(const Export *export, const Arguments *arguments)
{
    Context *context = export->context;
    const RequestId id = find_only_root(context, export->requests);
    if (id == NO_ID) {
        if (export->requests->len > 0)
            g_ptr_array_add(export->notes,
                            g_strdup("the graph has several requests; for one's critical path, "
                                     "make it with `follow` or give --request"));
        g_autofree char *title = g_strdup_printf("%s: sequence view", arguments->at[0].word);
        return view_build(view_find("sequence", NULL), export->graph, context, NULL, title);
    }
    g_autofree char *title = request_title(context, id);
    return view_build_request(export->graph, context, id, title);
}

static bool check_options(const ExportFormat *format, const char *const *options, GError **error)
{
    if (options[OPTION_BY] && format->input != EXPORT_WEIGHTS)
        return fail(error, "--by does not apply to the %s format, which sums nothing",
                    format->name);
    if (options[OPTION_REQUEST] && format->input < EXPORT_REQUESTS)
        return fail(error, "--request does not apply to the %s format; make a graph with `follow`",
                    format->name);
    return true;
}

/* Before the work begins, so that the user can interrupt it. */
static void note_if_too_large(const ExportFormat *format, const Graph *graph, const char *path)
{
    const uint32_t members = bitset_count(graph->members);
    if (format->most_members == 0 || members <= format->most_members)
        return;
    text_note("%s: a viewer may not open %u slices, as %u are about the most in this format; %s",
              path, members, format->most_members, format->advice);
    text_note("%s: `select --from --to`, `follow` and `simplify` make a graph smaller", path);
}

static bool run_export(Shell *shell, const Arguments *arguments, GError **error)
{
    const char *path = arguments->at[1].word, *by = arguments->options[OPTION_BY];
    const ExportFormat *format = export_find_format(arguments->options[OPTION_FORMAT], path, error);
    if (!format || !check_options(format, arguments->options, error))
        return false;
    g_autoptr(Weights) weights = NULL;
    if (format->input == EXPORT_WEIGHTS &&
        !(weights = weights_new(shell_tree(shell), by, shell_prices(shell), error)))
        return false;
    g_autoptr(GArray) requests = NULL;
    if (format->input >= EXPORT_REQUESTS && !(requests = choose_requests(shell, arguments, error)))
        return false;
    g_autoptr(OutputFile) file = output_file_open(path, error);
    if (!file)
        return false;

    note_if_too_large(format, arguments->at[0].graph, path);
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    Export export = {
        .graph = arguments->at[0].graph,
        .weights = weights,
        .requests = requests,
        .context = shell_context(shell),
        .stream = output_file_stream(file),
        .notes = notes,
    };
    json_auto_t *sequence =
        format->input == EXPORT_SEQUENCE ? build_sequence(&export, arguments) : NULL;
    export.sequence = sequence;
    if (!format->write(&export, error) || !output_file_commit(file, error))
        return false;
    if (weights && weights_cost_unit(weights))
        text_note("%s: the values are %s, %s", path, weights_title(weights),
                  weights_unit(weights).unit);
    for (guint i = 0; i < notes->len; i++)
        text_note("%s: %s", path, (const char *)notes->pdata[i]);
    return true;
}

static const Command commands[] = {
    {.name = "export",
     .parameters = {REQUIRED(ARG_GRAPH, "G"), REQUIRED(ARG_FILE, "FILE")},
     .options = {{"--format", "folded|pprof|perfetto|chrome|mermaid|plantuml|otlp|otlp-lines"},
                 WEIGHTS_OPTION,
                 {"--request", "ID"}},
     .run = run_export,
     .help =
         "Write a graph for another tool: .folded, .pprof, .pftrace (Perfetto), .json (Chrome), "
         ".mmd, .puml or .otlp.json",
     .example = "export G waits.pprof --by wait"},
};
COMMAND_TOPIC("Reports", commands)

#include "graphsh/profile/simplify.h"
#include "graphsh/profile/usage.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/text.h"

enum { MAX_EXAMPLES = 3 };

static bool run_simplify(Shell *shell, const Arguments *arguments, G_GNUC_UNUSED GError **error)
{
    Graph *graph = arguments->at[0].graph;
    Simplification result = simplify_graph(graph, shell_context(shell));
    g_autoptr(GArray) functions = result.hidden_functions;
    g_autoptr(GString) examples = g_string_new(NULL);
    for (guint i = 0; i < MIN(functions->len, MAX_EXAMPLES); i++) {
        const UsageRow *hidden = &g_array_index(functions, UsageRow, i);
        g_string_append_printf(examples, "%s%u %s", i > 0 ? ", " : " (", hidden->sum.invocations,
                               tree_function(graph->tree, hidden->function)->brief);
    }
    if (functions->len > MAX_EXAMPLES)
        g_string_append_printf(examples, ", ...");
    text_note("simplify: hid %u%s%s; kept %u at boundaries, %u at hand-offs, %u at branches and %u "
              "at crossings",
              result.hidden, examples->str, functions->len > 0 ? ")" : "",
              result.kept[KEPT_BOUNDARY], result.kept[KEPT_HAND_OFF], result.kept[KEPT_BRANCH],
              result.kept[KEPT_CROSSING]);
    return true;
}

static const Command commands[] = {
    {.name = "simplify",
     .parameters = {REQUIRED(ARG_GRAPH, "D")},
     .run = run_simplify,
     .help = "Hide in D all but boundaries, hand-offs, branches and crossings between layers",
     .example = "follow 0 R; simplify R"},
};
COMMAND_TOPIC("Operators", commands)

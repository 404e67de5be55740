#include "graphsh/commands/totals.h"

#include "common/fail.h"
#include "graphsh/commands/requests.h"
#include "graphsh/completeness/recorded.h"

bool totals_open(OpenTotals *open, Shell *shell, const Argument *graph, const Metric *metric,
                 CentreKind kind, RequestId only, GError **error)
{
    const CallTree *tree = shell_tree(shell);
    if (tree_summary(tree)->invocations == 0 && tree_trace_count(tree) == 0)
        return fail(error, "there is nothing to measure, as no input is loaded");
    if (graph->graph->unwatched) {
        g_autofree char *groups = recorded_name_groups(graph->graph->unwatched, " or ");
        return fail(error,
                    "%s was made from calls that were not recorded: add %s to heddle's --watch",
                    graph->word, groups);
    }
    TotalsPlan plan = {.graph = graph->graph, .metric = metric, .kind = kind, .only = only};
    if (kind == CENTRE_REQUEST || only != NO_ID) {
        if (!request_check_id(shell, 0, error))
            return false;
        plan.requests = context_requests(shell_context(shell));
    }
    if (kind == CENTRE_NODE || metric->cpu_rate > 0)
        plan.nodes = open->nodes =
            nodes_new(tree, context_channels(shell_context(shell)), NODES_DEFAULT_DEPTH);
    open->totals = totals_new(&plan);
    return true;
}

void totals_close(OpenTotals *open)
{
    g_clear_pointer(&open->totals, totals_free);
    g_clear_pointer(&open->nodes, nodes_free);
}

#include "graphsh/commands/ledgers.h"

#include "common/fail.h"
#include "graphsh/commands/requests.h"
#include "graphsh/completeness/recorded.h"

bool ledger_open(OpenLedger *open, Shell *shell, const Argument *graph, const Meter *meter,
                 CentreKind kind, RequestId only, GError **error)
{
    const CallTree *tree = shell_tree(shell);
    if (tree_summary(tree)->invocations == 0 && tree_trace_count(tree) == 0)
        return fail(error, "there is nothing to measure, as no input is loaded");
    if (graph->graph->unwatched) {
        g_autofree char *groups = recorded_name_groups(graph->graph->unwatched, " or ");
        return fail(error,
                    "%s was to hold calls that were not recorded: add %s to heddle's --watch",
                    graph->word, groups);
    }
    LedgerPlan plan = {.graph = graph->graph, .meter = meter, .kind = kind, .only = only};
    if (kind == CENTRE_REQUEST || only != NO_ID) {
        if (!request_check_id(shell, 0, error))
            return false;
        plan.requests = context_requests(shell_context(shell));
    }
    if (kind == CENTRE_NODE || meter->cpu_rate > 0)
        plan.nodes = open->nodes =
            nodes_new(tree, context_channels(shell_context(shell)), NODES_DEFAULT_DEPTH);
    open->ledger = ledger_new(&plan);
    return true;
}

void ledger_close(OpenLedger *open)
{
    g_clear_pointer(&open->ledger, ledger_free);
    g_clear_pointer(&open->nodes, nodes_free);
}

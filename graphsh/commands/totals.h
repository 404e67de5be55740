/* What `cost` and `check` share. */
#pragma once

#include "graphsh/budgets/totals.h"
#include "graphsh/shell/command.h"

/* Totals, with what they borrow. */
typedef struct {
    Nodes *nodes;
    Totals *totals;
} OpenTotals;

/* Fails if nothing is loaded, if the graph was to hold calls that were not watched, and by request
 * if there is none. `only` is as in TotalsPlan. */
bool totals_open(OpenTotals *open, Shell *shell, const Argument *graph, const Metric *metric,
                 CentreKind kind, RequestId only, GError **error);
void totals_close(OpenTotals *open);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OpenTotals, totals_close)

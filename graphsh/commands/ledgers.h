/* What `cost` and `check` share. */
#pragma once

#include "graphsh/budgets/ledger.h"
#include "graphsh/shell/command.h"

/* A ledger, with what it borrows. */
typedef struct {
    Nodes *nodes;
    Ledger *ledger;
} OpenLedger;

/* Fails if nothing is loaded, if the graph was to hold calls that were not watched, and by request
 * if there is none. `only` is as in LedgerPlan. */
bool ledger_open(OpenLedger *open, Shell *shell, const Argument *graph, const Meter *meter,
                 CentreKind kind, RequestId only, GError **error);
void ledger_close(OpenLedger *open);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OpenLedger, ledger_close)

/* All that commands can change, and copies of it to go back to. */
#pragma once

#include "graphsh/model/aliases.h"
#include "graphsh/model/context.h"
#include "graphsh/model/frozen_graph.h"
#include "graphsh/profile/prices.h"
#include "graphsh/shell/variables.h"

typedef struct {
    Variables *variables;
    Aliases *aliases;
    Prices *prices;   /* a reference of its own, or NULL */
    Context *context; /* for its roots of requests */
} ShellState;

typedef struct Snapshot Snapshot;

/* It shares what it can with `earlier`, which may be NULL. Snapshots that are used together must
 * have been taken with the same scopes open. */
Snapshot *snapshot_take(const ShellState *state, const Snapshot *earlier);
void snapshot_restore(const Snapshot *snapshot, ShellState *state);
void snapshot_free(Snapshot *snapshot);

bool snapshot_is_same(const Snapshot *snapshot, const Snapshot *earlier);
/* NULL if there was no such global variable. */
const FrozenGraph *snapshot_graph(const Snapshot *snapshot, const char *name);

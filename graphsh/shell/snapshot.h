/* All that commands can change, as it once was: the variables, aliases and prices. */
#pragma once

#include "graphsh/model/frozen_graph.h"
#include "graphsh/shell/shell.h"

typedef struct Snapshot Snapshot;

/* It shares what it can with `earlier`, which may be NULL. Any two snapshots that meet here were
 * taken with the same scopes open. */
Snapshot *snapshot_take(Shell *shell, const Snapshot *earlier);
void snapshot_restore(const Snapshot *snapshot, Shell *shell);
void snapshot_free(Snapshot *snapshot);

bool snapshot_is_same(const Snapshot *snapshot, const Snapshot *earlier);
/* NULL if there was no such global variable. */
const FrozenGraph *snapshot_graph(const Snapshot *snapshot, const char *name);

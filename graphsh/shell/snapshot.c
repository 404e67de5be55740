#include "graphsh/shell/snapshot.h"

#include "common/hash_table.h"

struct Snapshot {
    GPtrArray *scopes;  /* of tables from name to FrozenGraph, or to NULL for a local without one */
    GPtrArray *aliases; /* as aliases_copy() gives them */
    Prices *prices;
    RequestRoots *request_roots;
};

static GHashTable *freeze_scope(GHashTable *scope, GHashTable *earlier)
{
    GHashTable *frozen =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)frozen_graph_free);
    HASH_TABLE_FOR_EACH(scope, name, graph) {
        const FrozenGraph *old = earlier ? g_hash_table_lookup(earlier, name) : NULL;
        g_hash_table_insert(frozen, g_strdup(name), graph ? graph_freeze(graph, old) : NULL);
    }
    return frozen;
}

Snapshot *snapshot_take(const ShellState *state, const Snapshot *earlier)
{
    const Variables *variables = state->variables;
    Snapshot *snapshot = g_new(Snapshot, 1);
    snapshot->scopes = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
    for (ScopeId scope = 0; scope < variables_scope_count(variables); scope++)
        g_ptr_array_add(snapshot->scopes,
                        freeze_scope(variables_scope(variables, scope),
                                     earlier ? earlier->scopes->pdata[scope] : NULL));
    snapshot->aliases = earlier && aliases_are(state->aliases, earlier->aliases)
                            ? g_ptr_array_ref(earlier->aliases)
                            : aliases_copy(state->aliases);
    snapshot->prices = prices_ref(state->prices);
    snapshot->request_roots = request_roots_ref(state->context->request_roots);
    return snapshot;
}

static void thaw_scope(GHashTable *scope, GHashTable *frozen_scope)
{
    g_hash_table_remove_all(scope);
    HASH_TABLE_FOR_EACH(frozen_scope, name, frozen)
        g_hash_table_insert(scope, g_strdup(name), frozen ? frozen_graph_thaw(frozen) : NULL);
}

void snapshot_restore(const Snapshot *snapshot, ShellState *state)
{
    for (ScopeId scope = 0; scope < snapshot->scopes->len; scope++)
        thaw_scope(variables_scope(state->variables, scope), snapshot->scopes->pdata[scope]);
    aliases_assign(state->aliases, snapshot->aliases);
    prices_unref(state->prices);
    state->prices = prices_ref(snapshot->prices);
    context_set_request_roots(state->context, snapshot->request_roots);
}

void snapshot_free(Snapshot *snapshot)
{
    g_ptr_array_unref(snapshot->scopes);
    g_ptr_array_unref(snapshot->aliases);
    prices_unref(snapshot->prices);
    request_roots_unref(snapshot->request_roots);
    g_free(snapshot);
}

bool snapshot_is_same(const Snapshot *snapshot, const Snapshot *earlier)
{
    for (ScopeId scope = 0; scope < snapshot->scopes->len; scope++) {
        GHashTable *now = snapshot->scopes->pdata[scope], *then = earlier->scopes->pdata[scope];
        if (g_hash_table_size(now) != g_hash_table_size(then))
            return false;
        void *old;
        HASH_TABLE_FOR_EACH(now, name, frozen)
            if (!g_hash_table_lookup_extended(then, name, NULL, &old) ||
                !frozen_graph_is_same(frozen, old))
                return false;
    }
    return snapshot->aliases == earlier->aliases && snapshot->prices == earlier->prices &&
           snapshot->request_roots == earlier->request_roots;
}

const FrozenGraph *snapshot_graph(const Snapshot *snapshot, const char *name)
{
    return g_hash_table_lookup(snapshot->scopes->pdata[GLOBAL_SCOPE], name);
}

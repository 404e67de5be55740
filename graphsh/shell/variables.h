/* Named graphs. A name means a global variable, except in the scope of a script that has declared
 * it local. Scopes do not see into one another. */
#pragma once

#include "graphsh/model/graph.h"

typedef struct Variables Variables;

typedef uint32_t ScopeId;
enum { GLOBAL_SCOPE };

Variables *variables_new(void);
void variables_free(Variables *variables);

ScopeId variables_open_scope(Variables *variables);
/* Frees the locals of the scope opened last. */
void variables_close_scope(Variables *variables);
/* The name then has no graph in that scope until it is set. */
void variables_declare_local(Variables *variables, ScopeId scope, const char *name);

bool variables_check_name(const char *name, GError **error);
/* NULL if there is none; the error suggests the nearest name. */
Graph *variables_find(const Variables *variables, ScopeId scope, const char *name, GError **error);
/* Takes the graph over. NULL removes the variable. */
void variables_set(Variables *variables, ScopeId scope, const char *name, Graph *graph);

/* The names that have a graph, sorted, then NULL. The caller frees the array alone. */
const char **variables_names(const Variables *variables, ScopeId scope);

bool variables_is_local(const Variables *variables, ScopeId scope, const char *name);

/* For snapshots. The open scopes count from GLOBAL_SCOPE. A scope's table owns its names and
 * graphs; a local that has no graph maps to NULL. */
ScopeId variables_scope_count(const Variables *variables);
GHashTable *variables_scope(const Variables *variables, ScopeId scope);

#include "graphsh/shell/variables.h"

#include "common/fail.h"
#include "common/hash_table.h"
#include "graphsh/format/words.h"

#include <string.h>

struct Variables {
    GPtrArray *scopes; /* of tables from name to Graph, or to NULL for a name without one */
};

Variables *variables_new(void)
{
    Variables *variables = g_new(Variables, 1);
    variables->scopes = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
    variables_open_scope(variables);
    return variables;
}

void variables_free(Variables *variables)
{
    g_ptr_array_unref(variables->scopes);
    g_free(variables);
}

ScopeId variables_open_scope(Variables *variables)
{
    g_ptr_array_add(variables->scopes, g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                             (GDestroyNotify)graph_free));
    return variables->scopes->len - 1;
}

void variables_close_scope(Variables *variables)
{
    g_ptr_array_remove_index(variables->scopes, variables->scopes->len - 1);
}

void variables_declare_local(Variables *variables, ScopeId scope, const char *name)
{
    g_hash_table_insert(variables->scopes->pdata[scope], g_strdup(name), NULL);
}

bool variables_check_name(const char *name, GError **error)
{
    bool good = *name && g_utf8_validate(name, -1, NULL);
    for (const char *at = name; good && *at; at = g_utf8_next_char(at))
        good = g_unichar_isalnum(g_utf8_get_char(at)) || strchr("_-.", *at);
    return good ||
           fail(error, "'%s' cannot name a variable; use letters, digits, _, - and .", name);
}

static GHashTable *table_for(const Variables *variables, ScopeId scope, const char *name)
{
    GHashTable *locals = variables->scopes->pdata[scope];
    return g_hash_table_contains(locals, name) ? locals : variables->scopes->pdata[GLOBAL_SCOPE];
}

Graph *variables_find(const Variables *variables, ScopeId scope, const char *name, GError **error)
{
    Graph *graph = g_hash_table_lookup(table_for(variables, scope, name), name);
    if (graph || !error)
        return graph;
    g_autofree const char **names = variables_names(variables, scope);
    const char *nearest = text_nearest(name, names);
    if (nearest)
        fail(error, "unknown variable '%s'; did you mean '%s'?", name, nearest);
    else
        fail(error, "unknown variable '%s'", name);
    return NULL;
}

void variables_set(Variables *variables, ScopeId scope, const char *name, Graph *graph)
{
    g_hash_table_insert(table_for(variables, scope, name), g_strdup(name), graph);
}

static void add_names(const Variables *variables, ScopeId scope, GHashTable *table,
                      GPtrArray *names)
{
    HASH_TABLE_FOR_EACH(table, name, graph)
        if (graph && table_for(variables, scope, name) == table)
            g_ptr_array_add(names, name);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

const char **variables_names(const Variables *variables, ScopeId scope)
{
    GPtrArray *names = g_ptr_array_new();
    add_names(variables, scope, variables->scopes->pdata[GLOBAL_SCOPE], names);
    if (scope != GLOBAL_SCOPE)
        add_names(variables, scope, variables->scopes->pdata[scope], names);
    g_ptr_array_sort(names, compare_names);
    g_ptr_array_add(names, NULL);
    return (const char **)g_ptr_array_free(names, false);
}

bool variables_is_local(const Variables *variables, ScopeId scope, const char *name)
{
    return scope != GLOBAL_SCOPE && g_hash_table_contains(variables->scopes->pdata[scope], name);
}

ScopeId variables_scope_count(const Variables *variables)
{
    return variables->scopes->len;
}

GHashTable *variables_scope(const Variables *variables, ScopeId scope)
{
    return variables->scopes->pdata[scope];
}

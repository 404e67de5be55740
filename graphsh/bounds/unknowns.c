#include "graphsh/bounds/unknowns.h"

struct Unknowns {
    GPtrArray *list;
    GHashTable *variables; /* by Unknown */
};

static guint hash_unknown(const void *key)
{
    const Unknown *unknown = key;
    return (guint)unknown->address * 31 + unknown->function + unknown->detail;
}

static gboolean equal_unknowns(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(Unknown)) == 0;
}

Unknowns *unknowns_new(void)
{
    Unknowns *unknowns = g_new(Unknowns, 1);
    *unknowns = (Unknowns){g_ptr_array_new_with_free_func(g_free),
                           g_hash_table_new(hash_unknown, equal_unknowns)};
    return unknowns;
}

void unknowns_free(Unknowns *unknowns)
{
    g_hash_table_unref(unknowns->variables);
    g_ptr_array_unref(unknowns->list);
    g_free(unknowns);
}

VariableId unknowns_variable(Unknowns *unknowns, Unknown unknown)
{
    VariableId variable = GPOINTER_TO_UINT(g_hash_table_lookup(unknowns->variables, &unknown));
    if (!variable) {
        Unknown *copy = g_memdup2(&unknown, sizeof unknown);
        variable = FIRST_UNKNOWN + unknowns->list->len;
        g_ptr_array_add(unknowns->list, copy);
        g_hash_table_insert(unknowns->variables, copy, GUINT_TO_POINTER(variable));
    }
    return variable;
}

const Unknown *unknowns_get(const Unknowns *unknowns, VariableId variable)
{
    return unknowns->list->pdata[variable - FIRST_UNKNOWN];
}

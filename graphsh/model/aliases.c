#include "graphsh/model/aliases.h"

struct Aliases {
    CallTree *tree;
    GTree *sorted; /* a set of Alias */
};

static int compare_functions(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    const Alias *a = left, *b = right;
    int order = strcmp(a->module, b->module);
    order = order ? order : strcmp(a->build_id, b->build_id);
    return order ? order : strcmp(a->original, b->original);
}

static void free_alias(void *data)
{
    Alias *alias = data;
    g_free(alias->module);
    g_free(alias->build_id);
    g_free(alias->original);
    g_free(alias->name);
    g_free(alias);
}

Aliases *aliases_new(CallTree *tree)
{
    Aliases *aliases = g_new(Aliases, 1);
    *aliases = (Aliases){tree, g_tree_new_full(compare_functions, NULL, free_alias, NULL)};
    return aliases;
}

void aliases_free(Aliases *aliases)
{
    g_tree_unref(aliases->sorted);
    g_free(aliases);
}

static Alias *copy_alias(const Alias *alias, TreeFunctionId function)
{
    Alias *copy = g_new(Alias, 1);
    *copy = (Alias){g_strdup(alias->module), g_strdup(alias->build_id), g_strdup(alias->original),
                    g_strdup(alias->name), function};
    return copy;
}

static void remember(Aliases *aliases, const Alias *alias, TreeFunctionId function)
{
    g_tree_replace(aliases->sorted, copy_alias(alias, function), NULL);
}

/* Its strings are borrowed. */
static Alias alias_for(const CallTree *tree, TreeFunctionId id, const char *name)
{
    const TreeFunction *function = tree_function(tree, id);
    return (Alias){(char *)function->module, (char *)function->build_id, (char *)function->original,
                   (char *)name, id};
}

void aliases_set(Aliases *aliases, TreeFunctionId function, const char *name)
{
    Alias alias = alias_for(aliases->tree, function, name);
    tree_rename(aliases->tree, function, name ? name : alias.original);
    if (name && strcmp(name, alias.original) != 0)
        remember(aliases, &alias, function);
    else
        g_tree_remove(aliases->sorted, &alias);
}

/* A build is known by its id, whatever its file is called, and an address name has the file's. */
static bool applies_to(const Alias *alias, const TreeFunction *function)
{
    if (strcmp(alias->build_id, function->build_id) != 0)
        return false;
    if (strcmp(alias->module, function->module) != 0 && !*alias->build_id)
        return false;
    g_autofree char *inferred = tree_address_name(function);
    const char *by_address = inferred ?: function->original;
    if ((inferred || function->source == NAMED_BY_ADDRESS) &&
        g_str_has_prefix(alias->original, alias->module) &&
        g_str_has_prefix(by_address, function->module) &&
        g_str_equal(alias->original + strlen(alias->module), by_address + strlen(function->module)))
        return true;
    return strcmp(alias->original, function->original) == 0;
}

bool aliases_restore(Aliases *aliases, const Alias *alias)
{
    bool applied = false;
    for (TreeFunctionId id = 0; id < tree_summary(aliases->tree)->functions; id++) {
        if (applies_to(alias, tree_function(aliases->tree, id))) {
            aliases_set(aliases, id, alias->name);
            applied = true;
        }
    }
    if (!applied)
        remember(aliases, alias, NO_ID);
    return applied;
}

GPtrArray *aliases_list(const Aliases *aliases)
{
    GPtrArray *list = g_ptr_array_new();
    for (GTreeNode *node = g_tree_node_first(aliases->sorted); node; node = g_tree_node_next(node))
        g_ptr_array_add(list, g_tree_node_key(node));
    return list;
}

GPtrArray *aliases_copy(const Aliases *aliases)
{
    GPtrArray *list = aliases_list(aliases);
    for (guint i = 0; i < list->len; i++) {
        const Alias *alias = list->pdata[i];
        list->pdata[i] = copy_alias(alias, alias->function);
    }
    g_ptr_array_set_free_func(list, free_alias);
    return list;
}

bool aliases_are(const Aliases *aliases, const GPtrArray *copy)
{
    g_autoptr(GPtrArray) list = aliases_list(aliases);
    bool same = list->len == copy->len;
    for (guint i = 0; same && i < list->len; i++) {
        const Alias *a = list->pdata[i], *b = copy->pdata[i];
        same = compare_functions(a, b, NULL) == 0 && strcmp(a->name, b->name) == 0;
    }
    return same;
}

void aliases_assign(Aliases *aliases, const GPtrArray *copy)
{
    if (aliases_are(aliases, copy))
        return;
    g_autoptr(GPtrArray) old = aliases_list(aliases);
    for (guint i = 0; i < old->len; i++) {
        const Alias *alias = old->pdata[i];
        if (alias->function != NO_ID)
            aliases_set(aliases, alias->function, NULL);
    }
    g_tree_remove_all(aliases->sorted);
    for (guint i = 0; i < copy->len; i++) {
        const Alias *alias = copy->pdata[i];
        if (alias->function != NO_ID)
            aliases_set(aliases, alias->function, alias->name);
        else
            remember(aliases, alias, NO_ID);
    }
}

#include "collector/symbols/targets.h"

#include "collector/symbols/demangle.h"
#include "collector/symbols/names.h"
#include "collector/trace/pattern.h"

#include <string.h>

struct Targets {
    GPtrArray *patterns;
    GPtrArray *texts;
    GHashTable *matched;
    GHashTable *chosen; /* Module to an array of addresses */
};

Targets *targets_new(const char *const *patterns, const char *const *classes, GError **error)
{
    g_autoptr(Targets) targets = g_new0(Targets, 1);
    targets->patterns = g_ptr_array_new_with_free_func((GDestroyNotify)pattern_free);
    targets->texts = g_ptr_array_new_with_free_func(g_free);
    targets->matched = g_hash_table_new(NULL, NULL);
    targets->chosen = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    for (; patterns && *patterns; patterns++) {
        Pattern *pattern = pattern_parse_for_functions(*patterns, error);
        if (!pattern)
            return NULL;
        g_ptr_array_add(targets->patterns, pattern);
        g_ptr_array_add(targets->texts, g_strdup(*patterns));
    }
    for (; classes && *classes; classes++)
        g_ptr_array_add(targets->texts, g_strdup(*classes));
    return g_steal_pointer(&targets);
}

void targets_free(Targets *targets)
{
    if (!targets)
        return;
    g_ptr_array_unref(targets->patterns);
    g_ptr_array_unref(targets->texts);
    g_hash_table_unref(targets->matched);
    g_hash_table_unref(targets->chosen);
    g_free(targets);
}

static GArray *choose(Targets *targets, const Module *module)
{
    GArray *chosen = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(Names) names = names_open(module);
    const SymbolTable *table = names_symbols(names);
    uint64_t last = 0;
    for (size_t i = 0; i < symbol_table_count(table); i++) {
        const Symbol *symbol = symbol_table_get(table, i);
        if (symbol->type != STT_FUNC || g_str_has_prefix(symbol->name, "_ZT") ||
            strstr(symbol->name, ".cold") || strstr(symbol->name, ".part."))
            continue;
        g_autofree char *name = demangle_function(symbol->name);
        for (guint j = 0; j < targets->patterns->len; j++) {
            if (!pattern_matches_function(targets->patterns->pdata[j], name, module_name(module)))
                continue;
            g_hash_table_add(targets->matched, targets->texts->pdata[j]);
            if (symbol->start != last)
                g_array_append_val(chosen, symbol->start);
            last = symbol->start;
        }
    }
    return chosen;
}

GArray *targets_find(Targets *targets, const LoadedModule *modules, size_t count)
{
    GArray *found = g_array_new(FALSE, FALSE, sizeof(Target));
    for (size_t i = 0; i < count; i++) {
        const Module *module = modules[i].module;
        if (module_kind(module) == MODULE_SHIM)
            continue;
        if (!g_hash_table_contains(targets->chosen, module))
            g_hash_table_insert(targets->chosen, (void *)module, choose(targets, module));
        const GArray *chosen = g_hash_table_lookup(targets->chosen, module);
        for (guint j = 0; j < chosen->len; j++)
            g_array_append_val(found, ((Target){i, g_array_index(chosen, uint64_t, j)}));
    }
    return found;
}

GStrv targets_unmatched(const Targets *targets)
{
    g_autoptr(GStrvBuilder) unmatched = g_strv_builder_new();
    for (guint i = 0; i < targets->texts->len; i++)
        if (!g_hash_table_contains(targets->matched, targets->texts->pdata[i]))
            g_strv_builder_add(unmatched, targets->texts->pdata[i]);
    return g_strv_builder_end(unmatched);
}

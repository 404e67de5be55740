#include "collector/golang/chosen_functions.h"

#include "collector/symbols/sorted.h"
#include "common/go_name.h"
#include "common/pattern.h"

static void add_matches(const Module *module, const Pattern *pattern, GArray *starts)
{
    const GoTable *table = module_go_table(module);
    for (size_t i = 0; i < go_table_count(table); i++) {
        GoFunction function;
        if (!go_table_get(table, i, &function) || function.switches_stack)
            continue;
        g_autofree char *name = go_name(function.name);
        if (pattern_matches_function(pattern, name, module_name(module)))
            g_array_append_val(starts, function.start);
    }
}

GArray *chosen_functions_find(const Module *module, char *const *patterns, GPtrArray *unmatched)
{
    GArray *starts = ARRAY_OF(uint64_t);
    for (; patterns && *patterns; patterns++) {
        g_autoptr(Pattern) pattern = pattern_parse_for_functions(*patterns, NULL);
        const guint before = starts->len;
        if (pattern)
            add_matches(module, pattern, starts);
        if (unmatched && starts->len == before)
            g_ptr_array_add(unmatched, *patterns);
    }
    sorted_make_unique(starts);
    return starts;
}

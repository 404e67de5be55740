#include "collector/symbols/targets.h"

#include "collector/symbols/methods.h"
#include "collector/symbols/names.h"
#include "collector/symbols/outline.h"
#include "collector/symbols/relays.h"
#include "collector/symbols/slot_names.h"
#include "common/pattern.h"

#include <string.h>

typedef struct {
    Survey *survey;
    SlotNames *slot_names;
    GArray *matching;         /* uint64_t: what the patterns ask for */
    GArray *chosen, *watched; /* the last choice in it, before and after relays were removed */
} KnownModule;

struct Targets {
    GPtrArray *patterns, *classes;
    GPtrArray *texts;  /* of the patterns, then of the classes; NULL once it has matched */
    GHashTable *known; /* Module to KnownModule */
    /* A forked child asks just what its parent did. */
    GArray *last_modules, *last_found;
    GPtrArray *last_surveys;
};

static void known_module_free(void *data)
{
    KnownModule *known = data;
    slot_names_free(known->slot_names);
    survey_free(known->survey);
    g_array_unref(known->matching);
    g_array_unref(known->chosen);
    g_array_unref(known->watched);
    g_free(known);
}

Targets *targets_new(const char *const *patterns, const char *const *classes, GError **error)
{
    g_autoptr(Targets) targets = g_new(Targets, 1);
    *targets = (Targets){
        .patterns = g_ptr_array_new_with_free_func((GDestroyNotify)pattern_free),
        .classes = g_ptr_array_new_with_free_func((GDestroyNotify)class_pattern_free),
        .texts = g_ptr_array_new_with_free_func(g_free),
        .known = g_hash_table_new_full(NULL, NULL, NULL, known_module_free),
        .last_modules = g_array_new(FALSE, FALSE, sizeof(LinkedModule)),
        .last_surveys = g_ptr_array_new(),
        .last_found = g_array_new(FALSE, FALSE, sizeof(Target)),
    };
    for (; patterns && *patterns; patterns++) {
        Pattern *pattern = pattern_parse_for_functions(*patterns, error);
        if (!pattern)
            return NULL;
        g_ptr_array_add(targets->patterns, pattern);
        g_ptr_array_add(targets->texts, g_strdup(*patterns));
    }
    for (; classes && *classes; classes++) {
        ClassPattern *pattern = class_pattern_parse(*classes, error);
        if (!pattern)
            return NULL;
        g_ptr_array_add(targets->classes, pattern);
        g_ptr_array_add(targets->texts, g_strdup(*classes));
    }
    return g_steal_pointer(&targets);
}

void targets_free(Targets *targets)
{
    if (!targets)
        return;
    g_ptr_array_unref(targets->patterns);
    g_ptr_array_unref(targets->classes);
    g_ptr_array_unref(targets->texts);
    g_hash_table_unref(targets->known);
    g_array_unref(targets->last_modules);
    g_ptr_array_unref(targets->last_surveys);
    g_array_unref(targets->last_found);
    g_free(targets);
}

static GArray *addresses_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(uint64_t));
}

/* The resolver runs once, and returns one of the functions whose addresses it takes. */
static void add_implementations(Survey *survey, const Function *resolver, GArray *matching)
{
    g_autoptr(Outline) outline =
        outline_read(survey_image(survey), resolver->start, resolver->end, OUTLINE_WHOLE);
    for (guint i = 0; i < outline->addresses->len; i++) {
        uint64_t address = g_array_index(outline->addresses, uint64_t, i);
        if (functions_is_start(survey_functions(survey), address))
            g_array_append_val(matching, address);
    }
}

static bool may_match_in(const Pattern *pattern, const Module *module)
{
    return pattern_matches_function(&(Pattern){.module = pattern->module}, "", module_name(module));
}

static void add_matching(Survey *survey, const Pattern *pattern, GArray *matching)
{
    const Module *module = survey_module(survey);
    if (!may_match_in(pattern, module))
        return;
    const Functions *functions = survey_functions(survey);
    const GArray *named = functions_named(functions);
    for (guint i = 0; i < named->len; i++) {
        const Function *function = &g_array_index(named, Function, i);
        if (function->kind == FUNCTION_COLD ||
            !pattern_matches_function(pattern, function->name, module_name(module)))
            continue;
        if (function->kind == FUNCTION_RESOLVER)
            add_implementations(survey, function, matching);
        else
            g_array_append_val(matching, function->start);
    }
    g_autoptr(GArray) unnamed = functions_unnamed(functions);
    for (guint i = 0; i < unnamed->len; i++) {
        uint64_t start = g_array_index(unnamed, uint64_t, i);
        g_autofree char *name = names_by_address(module, start);
        if (pattern_matches_function(pattern, name, module_name(module)) &&
            functions_is_start(functions, start))
            g_array_append_val(matching, start);
    }
}

static KnownModule *get_to_know(Targets *targets, const Module *module)
{
    KnownModule *known = g_hash_table_lookup(targets->known, module);
    if (known)
        return known;
    known = g_new(KnownModule, 1);
    Survey *survey = survey_new(module);
    *known = (KnownModule){survey, slot_names_new(survey), addresses_new(), addresses_new(),
                           addresses_new()};
    g_hash_table_insert(targets->known, (Module *)module, known);
    for (guint i = 0; module_kind(module) != MODULE_SHIM && i < targets->patterns->len; i++) {
        guint before = known->matching->len;
        add_matching(known->survey, targets->patterns->pdata[i], known->matching);
        if (known->matching->len > before)
            g_clear_pointer(&targets->texts->pdata[i], g_free);
    }
    return known;
}

char *targets_method_name(Targets *targets, const Module *module, uint64_t address)
{
    return slot_names_find(get_to_know(targets, module)->slot_names, targets->last_surveys,
                           address);
}

/* Apart from the other names, as these depend on which modules are loaded. */
static void add_matching_slots(Targets *targets, Survey *survey, GArray *chosen)
{
    const Module *module = survey_module(survey);
    g_autoptr(GArray) unnamed = NULL;
    for (guint i = 0; module_kind(module) == MODULE_OTHER && i < targets->patterns->len; i++) {
        const Pattern *pattern = targets->patterns->pdata[i];
        if (!may_match_in(pattern, module))
            continue;
        unnamed = unnamed ?: functions_unnamed(survey_functions(survey));
        for (guint j = 0; j < unnamed->len; j++) {
            uint64_t start = g_array_index(unnamed, uint64_t, j);
            g_autofree char *name = targets_method_name(targets, module, start);
            if (name && pattern_matches_function(pattern, name, module_name(module))) {
                g_array_append_val(chosen, start);
                g_clear_pointer(&targets->texts->pdata[i], g_free);
            }
        }
    }
}

static void add_methods(Targets *targets, const LinkedModule *modules, size_t count,
                        GArray **chosen)
{
    g_autoptr(Hierarchy) hierarchy = hierarchy_new(modules, count);
    /* Together first: code that two of the classes share belongs to neither alone. */
    if (!methods_choose(hierarchy, modules, count, targets->classes, chosen))
        return;
    for (guint i = 0; i < targets->classes->len; i++) {
        void **text = &targets->texts->pdata[targets->patterns->len + i];
        const GPtrArray one = {&targets->classes->pdata[i], 1};
        if (*text &&
            (targets->classes->len == 1 || methods_choose(hierarchy, modules, count, &one, chosen)))
            g_clear_pointer(text, g_free);
    }
}

static bool same_addresses(const GArray *a, const GArray *b)
{
    return a->len == b->len &&
           (a->len == 0 || memcmp(a->data, b->data, a->len * sizeof(uint64_t)) == 0);
}

static const GArray *without_relays(KnownModule *known, GArray *chosen)
{
    if (!same_addresses(known->chosen, chosen)) {
        g_array_unref(known->chosen);
        g_array_unref(known->watched);
        known->chosen = g_array_ref(chosen);
        known->watched = g_array_copy(chosen);
        relays_remove(known->survey, known->watched);
    }
    return known->watched;
}

static void find_anew(Targets *targets, const LinkedModule *modules, size_t count)
{
    g_autoptr(GPtrArray) chosen = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(
            chosen, g_array_copy(get_to_know(targets, survey_module(modules[i].survey))->matching));
    for (size_t i = 0; i < count; i++)
        add_matching_slots(targets, modules[i].survey, chosen->pdata[i]);
    if (targets->classes->len > 0)
        add_methods(targets, modules, count, (GArray **)chosen->pdata);
    g_array_set_size(targets->last_found, 0);
    for (size_t i = 0; i < count; i++) {
        KnownModule *known = get_to_know(targets, survey_module(modules[i].survey));
        const GArray *watched = without_relays(known, chosen->pdata[i]);
        for (guint j = 0; j < watched->len; j++) {
            const uint64_t start = g_array_index(watched, uint64_t, j);
            const uint64_t end = functions_end(survey_functions(modules[i].survey), start);
            g_array_append_val(targets->last_found, ((Target){i, start, end}));
        }
    }
}

GArray *targets_find(Targets *targets, const LoadedModule *modules, size_t count)
{
    bool same = count == targets->last_modules->len;
    g_array_set_size(targets->last_modules, (guint)count);
    g_ptr_array_set_size(targets->last_surveys, 0);
    LinkedModule *linked = (LinkedModule *)targets->last_modules->data;
    for (size_t i = 0; i < count; i++) {
        Survey *survey = get_to_know(targets, modules[i].module)->survey;
        g_ptr_array_add(targets->last_surveys, survey);
        same = same && linked[i].survey == survey &&
               linked[i].link_namespace == modules[i].link_namespace;
        linked[i] = (LinkedModule){survey, modules[i].link_namespace};
    }
    if (!same)
        find_anew(targets, linked, count);
    return g_array_copy(targets->last_found);
}

void targets_forget(Targets *targets, const Module *module)
{
    if (!g_hash_table_remove(targets->known, module))
        return;
    /* Another module's classes may have had their bases in it. */
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, targets->known);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        KnownModule *known = value;
        slot_names_free(known->slot_names);
        known->slot_names = slot_names_new(known->survey);
    }
    g_array_set_size(targets->last_modules, 0);
    g_array_set_size(targets->last_found, 0);
    g_ptr_array_set_size(targets->last_surveys, 0);
}

GStrv targets_unmatched(const Targets *targets, bool of_classes)
{
    g_autoptr(GStrvBuilder) unmatched = g_strv_builder_new();
    for (guint i = 0; i < targets->texts->len; i++)
        if (targets->texts->pdata[i] && (i >= targets->patterns->len) == of_classes)
            g_strv_builder_add(unmatched, targets->texts->pdata[i]);
    return g_strv_builder_end(unmatched);
}

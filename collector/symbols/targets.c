#include "collector/symbols/targets.h"

#include "collector/symbols/code_scan.h"
#include "collector/symbols/forwarders.h"
#include "collector/symbols/inference.h"
#include "collector/symbols/methods.h"
#include "collector/symbols/names.h"
#include "collector/symbols/slot_names.h"
#include "common/hash_table.h"
#include "common/pattern.h"

#include <string.h>

typedef struct {
    Binary *binary;
    SlotNames *slot_names;
    GArray *matching;         /* uint64_t: what the patterns ask for */
    GArray *whole;            /* likewise, by the patterns that ask for all of a module */
    GArray *inferred;         /* NamedFrame: those with matching inferred names; NULL at first */
    GArray *chosen, *watched; /* the last choice in it, before and after forwarders were removed */
} ModuleTargets;

struct Targets {
    GPtrArray *patterns, *classes;
    GPtrArray *texts;   /* of the patterns, then of the classes; NULL once it has matched */
    GPtrArray *lacking; /* the patterns that have matched nothing but inferred names */
    GHashTable *known;  /* Module to ModuleTargets */
    /* A forked child repeats its parent's query. */
    GArray *last_modules, *last_found;
    GPtrArray *last_binaries;
};

static void known_module_free(void *data)
{
    ModuleTargets *known = data;
    slot_names_free(known->slot_names);
    binary_free(known->binary);
    g_array_unref(known->matching);
    g_array_unref(known->whole);
    g_clear_pointer(&known->inferred, g_array_unref);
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
        .lacking = g_ptr_array_new(),
        .known = g_hash_table_new_full(NULL, NULL, NULL, known_module_free),
        .last_modules = ARRAY_OF(LinkedModule),
        .last_binaries = g_ptr_array_new(),
        .last_found = ARRAY_OF(TargetFunction),
    };
    for (; patterns && *patterns; patterns++) {
        Pattern *pattern = pattern_parse_for_functions(*patterns, error);
        if (!pattern)
            return NULL;
        g_ptr_array_add(targets->patterns, pattern);
        g_ptr_array_add(targets->lacking, pattern);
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
    g_ptr_array_unref(targets->lacking);
    g_hash_table_unref(targets->known);
    g_array_unref(targets->last_modules);
    g_ptr_array_unref(targets->last_binaries);
    g_array_unref(targets->last_found);
    g_free(targets);
}

/* The resolver runs once, and returns one of the functions whose addresses it takes. */
static void add_implementations(Binary *binary, const Function *resolver, GArray *matching)
{
    g_autoptr(CodeScan) scan =
        code_scan_read(binary_image(binary), resolver->start, resolver->end, SCAN_WHOLE);
    FOR_EACH(const uint64_t, address, scan->addresses)
        if (functions_is_start(binary_functions(binary), *address))
            g_array_append_val(matching, *address);
}

static bool may_match_in(const Pattern *pattern, const Module *module)
{
    return pattern_matches_function(&(Pattern){.module = pattern->module}, "", module_name(module));
}

/* Only stars match a function with no name. */
static bool is_for_whole_modules(const Pattern *pattern)
{
    return !pattern->regex && (!pattern->name || g_pattern_spec_match_string(pattern->name, ""));
}

static void add_matching(Binary *binary, const Pattern *pattern, GArray *matching)
{
    const Module *module = binary_module(binary);
    if (!may_match_in(pattern, module))
        return;
    const Functions *functions = binary_functions(binary);
    const GArray *named = functions_named(functions);
    FOR_EACH(const Function, function, named) {
        if (function->kind == FUNCTION_COLD ||
            !pattern_matches_function(pattern, function->name, module_name(module)))
            continue;
        if (function->kind == FUNCTION_RESOLVER)
            add_implementations(binary, function, matching);
        else
            g_array_append_val(matching, function->start);
    }
    g_autoptr(GArray) unnamed = functions_unnamed(functions);
    FOR_EACH(const uint64_t, start, unnamed) {
        g_autofree char *name = names_by_address(module, *start);
        if (pattern_matches_function(pattern, name, module_name(module)) &&
            functions_is_start(functions, *start))
            g_array_append_val(matching, *start);
    }
}

static void note_match(Targets *targets, guint pattern)
{
    g_clear_pointer(&targets->texts->pdata[pattern], g_free);
    g_ptr_array_remove(targets->lacking, targets->patterns->pdata[pattern]);
}

static ModuleTargets *known_module(Targets *targets, const Module *module)
{
    ModuleTargets *known = g_hash_table_lookup(targets->known, module);
    if (known)
        return known;
    known = g_new(ModuleTargets, 1);
    Binary *binary = binary_new(module, NULL, NULL);
    *known = (ModuleTargets){binary, slot_names_new(binary), ARRAY_OF(uint64_t), ARRAY_OF(uint64_t),
                             NULL,   ARRAY_OF(uint64_t),     ARRAY_OF(uint64_t)};
    g_hash_table_insert(targets->known, (Module *)module, known);
    for (guint i = 0; module_kind(module) != MODULE_SHIM && i < targets->patterns->len; i++) {
        const Pattern *pattern = targets->patterns->pdata[i];
        GArray *matching = is_for_whole_modules(pattern) ? known->whole : known->matching;
        const guint before = matching->len;
        add_matching(known->binary, pattern, matching);
        if (matching->len > before)
            note_match(targets, i);
    }
    return known;
}

Binary *targets_binary(Targets *targets, const Module *module)
{
    return known_module(targets, module)->binary;
}

GArray *targets_match(Targets *targets, const Module *module, const Pattern *pattern)
{
    GArray *matching = ARRAY_OF(uint64_t);
    add_matching(targets_binary(targets, module), pattern, matching);
    return matching;
}

char *targets_method_name(Targets *targets, const Module *module, uint64_t address)
{
    return slot_names_find(known_module(targets, module)->slot_names, targets->last_binaries,
                           address);
}

/* These are not cached, as they depend on which modules are loaded. */
static void add_matching_slots(Targets *targets, Binary *binary, GArray *chosen)
{
    const Module *module = binary_module(binary);
    g_autoptr(GArray) unnamed = NULL;
    for (guint i = 0; module_kind(module) == MODULE_OTHER && i < targets->patterns->len; i++) {
        const Pattern *pattern = targets->patterns->pdata[i];
        if (!may_match_in(pattern, module) || is_for_whole_modules(pattern))
            continue;
        unnamed = unnamed ?: functions_unnamed(binary_functions(binary));
        FOR_EACH(const uint64_t, start, unnamed) {
            g_autofree char *name = targets_method_name(targets, module, *start);
            if (name && pattern_matches_function(pattern, name, module_name(module))) {
                g_array_append_val(chosen, *start);
                note_match(targets, i);
            }
        }
    }
}

static GArray *match_inferred_names(Targets *targets, Binary *binary)
{
    GArray *frames = ARRAY_OF(NamedFrame);
    ColdParts *cold_parts = NULL;
    Inference *inference = NULL;
    for (guint i = 0; i < targets->patterns->len; i++) {
        const Pattern *pattern = targets->patterns->pdata[i];
        if (!may_match_in(pattern, binary_module(binary)) ||
            !g_ptr_array_find(targets->lacking, pattern, NULL))
            continue;
        cold_parts = cold_parts ?: cold_parts_find(binary);
        inference = inference ?: inference_new(binary, cold_parts);
        const guint before = frames->len;
        inference_match(inference, pattern, frames);
        if (frames->len > before)
            g_clear_pointer(&targets->texts->pdata[i], g_free);
    }
    FOR_EACH(NamedFrame, frame, frames)
        frame->name = g_intern_string(frame->name);
    g_clear_pointer(&inference, inference_free);
    g_clear_pointer(&cold_parts, cold_parts_free);
    return frames;
}

/* That takes a search of the module's code, so it is only for patterns that nothing else matches.
 */
static void add_inferred(Targets *targets, const Module *module, GArray *chosen)
{
    ModuleTargets *known = known_module(targets, module);
    if (module_kind(module) != MODULE_OTHER)
        return;
    if (!known->inferred)
        known->inferred = match_inferred_names(targets, known->binary);
    FOR_EACH(const NamedFrame, frame, known->inferred)
        g_array_append_val(chosen, frame->function_start);
}

void targets_add_inferred_name(Targets *targets, const Module *module, NamedFrame *frame)
{
    const GArray *inferred = known_module(targets, module)->inferred;
    for (guint i = 0; inferred && i < inferred->len; i++) {
        const NamedFrame *match = &g_array_index(inferred, NamedFrame, i);
        if (match->function_start == frame->function_start) {
            frame->name = match->name;
            frame->source = match->source;
        }
    }
}

static void add_methods(Targets *targets, const LinkedModule *modules, size_t count,
                        GArray **chosen)
{
    g_autoptr(Hierarchy) hierarchy = hierarchy_new(modules, count);
    /* All are tried together first: code that two classes share belongs to neither alone. */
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

static const GArray *without_forwarders(ModuleTargets *known, GArray *chosen)
{
    if (!same_addresses(known->chosen, chosen)) {
        g_array_unref(known->chosen);
        g_array_unref(known->watched);
        known->chosen = g_array_ref(chosen);
        known->watched = g_array_copy(chosen);
        forwarders_remove(known->binary, known->watched);
    }
    return known->watched;
}

static void find_anew(Targets *targets, const LinkedModule *modules, size_t count)
{
    g_autoptr(GPtrArray) chosen = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(
            chosen,
            g_array_copy(known_module(targets, binary_module(modules[i].binary))->matching));
    for (size_t i = 0; i < count; i++)
        add_matching_slots(targets, modules[i].binary, chosen->pdata[i]);
    for (size_t i = 0; i < count; i++)
        add_inferred(targets, binary_module(modules[i].binary), chosen->pdata[i]);
    if (targets->classes->len > 0)
        add_methods(targets, modules, count, (GArray **)chosen->pdata);
    g_array_set_size(targets->last_found, 0);
    for (size_t i = 0; i < count; i++) {
        ModuleTargets *known = known_module(targets, binary_module(modules[i].binary));
        g_autoptr(GHashTable) singled_out = g_hash_table_new(NULL, NULL);
        FOR_EACH(const uint64_t, start, (GArray *)chosen->pdata[i])
            g_hash_table_add(singled_out, (void *)*start);
        g_array_append_vals(chosen->pdata[i], known->whole->data, known->whole->len);
        const GArray *watched = without_forwarders(known, chosen->pdata[i]);
        FOR_EACH(const uint64_t, start, watched) {
            const uint64_t end = functions_end(binary_functions(modules[i].binary), *start);
            const bool is_singled_out =
                known->whole->len == 0 || g_hash_table_contains(singled_out, (void *)*start);
            g_array_append_val(targets->last_found,
                               ((TargetFunction){i, *start, end, is_singled_out}));
        }
    }
}

GArray *targets_find(Targets *targets, const LoadedModule *modules, size_t count)
{
    bool same = count == targets->last_modules->len;
    g_array_set_size(targets->last_modules, (guint)count);
    g_ptr_array_set_size(targets->last_binaries, 0);
    LinkedModule *linked = (LinkedModule *)targets->last_modules->data;
    for (size_t i = 0; i < count; i++) {
        Binary *binary = known_module(targets, modules[i].module)->binary;
        g_ptr_array_add(targets->last_binaries, binary);
        same = same && linked[i].binary == binary &&
               linked[i].link_namespace == modules[i].link_namespace;
        linked[i] = (LinkedModule){binary, modules[i].link_namespace};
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
    HASH_TABLE_FOR_EACH(targets->known, key, value) {
        ModuleTargets *known = value;
        slot_names_free(known->slot_names);
        known->slot_names = slot_names_new(known->binary);
    }
    g_array_set_size(targets->last_modules, 0);
    g_array_set_size(targets->last_found, 0);
    g_ptr_array_set_size(targets->last_binaries, 0);
}

GStrv targets_unmatched(const Targets *targets, bool of_classes)
{
    g_autoptr(GStrvBuilder) unmatched = g_strv_builder_new();
    for (guint i = 0; i < targets->texts->len; i++)
        if (targets->texts->pdata[i] && (i >= targets->patterns->len) == of_classes)
            g_strv_builder_add(unmatched, targets->texts->pdata[i]);
    return g_strv_builder_end(unmatched);
}

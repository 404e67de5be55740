#include "collector/symbols/methods.h"

#include "collector/symbols/sorted.h"

#include <string.h>

typedef struct {
    const Hierarchy *hierarchy;
    const GPtrArray *patterns;
    bool *has;         /* for each class */
    GHashTable *names; /* of those that it has */
} Subtypes;

/* What one module's symbols mean. */
typedef struct {
    const Subtypes *family;
    size_t module;
    Functions *functions;
    const GArray *named;
    const GArray *method_uses;
    GHashTable *asked;    /* scopes that a pattern names, and that are classes */
    GHashTable *internal; /* by scope and source file, whether the family has that class */
} Chooser;

static bool is_asked_for(const Subtypes *family, const char *name, const LinkedModule *module)
{
    for (guint i = 0; i < family->patterns->len; i++)
        if (class_pattern_matches(family->patterns->pdata[i], name,
                                  module_name(binary_module(module->binary))))
            return true;
    return false;
}

static void gather(Subtypes *family, const LinkedModule *modules)
{
    const Hierarchy *hierarchy = family->hierarchy;
    for (ClassId id = 0; id < hierarchy_count(hierarchy); id++) {
        const Class *class = hierarchy_class(hierarchy, id);
        if (is_asked_for(family, class->name, &modules[class->module]))
            family->has[id] = family->has[class->bound] = true;
    }
    hierarchy_mark_subtypes(hierarchy, family->has);
    for (ClassId id = 0; id < hierarchy_count(hierarchy); id++) {
        const Class *class = hierarchy_class(hierarchy, id);
        family->has[id] |= family->has[class->bound];
        if (family->has[id])
            g_hash_table_add(family->names, (char *)class->name);
    }
}

/* A symbol does not say whether its scope is a class or a namespace, unless it is that of a
 * constructor, a destructor or a const method. */
static bool shows_a_class(const Function *function)
{
    const char *own = function->name + strlen(function->scope) + strlen("::");
    if (own[0] == '~' || g_str_has_prefix(function->symbol, "_ZNK"))
        return true;
    size_t length = strcspn(own, "<");
    g_autofree char *word = g_strndup(own, length);
    const char *found = g_strrstr(function->scope, word);
    return found && (found == function->scope || found[-1] == ':') &&
           (found[length] == '\0' || found[length] == '<');
}

static void find_asked_scopes(Chooser *chooser, const LinkedModule *module)
{
    g_autoptr(GHashTable) tried = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH(const Function, function, chooser->named) {
        char *scope = (char *)function->scope;
        if (!scope || g_hash_table_contains(tried, scope) || !shows_a_class(function))
            continue;
        g_hash_table_add(tried, scope);
        if (is_asked_for(chooser->family, scope, module))
            g_hash_table_add(chooser->asked, scope);
    }
}

static guint hash_scope(const void *key)
{
    const Function *function = key;
    return g_str_hash(function->scope) + function->source_file;
}

static gboolean scopes_equal(const void *left, const void *right)
{
    const Function *a = left;
    const Function *b = right;
    return a->source_file == b->source_file && strcmp(a->scope, b->scope) == 0;
}

/* An internal class's virtual methods show which source file it is of. */
static void place_internal_classes(Chooser *chooser)
{
    FOR_EACH(const MethodUse, use, chooser->method_uses) {
        const Class *class = hierarchy_class(chooser->family->hierarchy, use->holder);
        const Function *function =
            class->internal ? functions_at(chooser->functions, use->address) : NULL;
        if (!function || use->slot == NO_SLOT || g_strcmp0(function->scope, class->name) != 0)
            continue;
        /* Link-time optimisation makes one file of many. */
        bool agreed = !g_hash_table_contains(chooser->internal, function) ||
                      g_hash_table_lookup(chooser->internal, function);
        g_hash_table_insert(chooser->internal, (Function *)function,
                            GINT_TO_POINTER(agreed && chooser->family->has[use->holder]));
    }
}

static bool has_family_name(const Chooser *chooser, const Function *function)
{
    return function->scope && (g_hash_table_contains(chooser->family->names, function->scope) ||
                               g_hash_table_contains(chooser->asked, function->scope));
}

static bool is_method_by_name(const Chooser *chooser, const Function *function)
{
    if (!has_family_name(chooser, function))
        return false;
    if (g_hash_table_contains(chooser->asked, function->scope) ||
        g_hash_table_lookup(chooser->internal, function))
        return true;
    ClassId id = hierarchy_lookup(chooser->family->hierarchy, chooser->module, function->scope);
    return id != NO_CLASS_ID && chooser->family->has[id];
}

static bool is_family_alone(const Chooser *chooser, uint64_t address)
{
    bool described = false;
    for (guint i = sorted_from(chooser->method_uses, address); i < chooser->method_uses->len; i++) {
        const MethodUse *use = &g_array_index(chooser->method_uses, MethodUse, i);
        if (use->address != address)
            break;
        if (use->slot != NO_SLOT && !chooser->family->has[use->holder])
            return false;
        described |= use->slot == NO_SLOT && chooser->family->has[use->holder];
    }
    bool foreign = false;
    bool one_scope = true;
    const Function *first = functions_at(chooser->functions, address);
    for (guint i = sorted_from(chooser->named, address); i < chooser->named->len; i++) {
        const Function *alias = &g_array_index(chooser->named, Function, i);
        if (alias->start != address)
            break;
        if (alias->kind == FUNCTION_RESOLVER)
            return false;
        foreign |= !has_family_name(chooser, alias);
        one_scope &= g_strcmp0(alias->scope, first->scope) == 0;
    }
    /* DWARF may spell an internal template's name otherwise than its symbols do. */
    return !foreign || (described && one_scope);
}

static void choose_in(const Chooser *chooser, GArray *chosen)
{
    g_autoptr(GArray) candidates = ARRAY_OF(uint64_t);
    FOR_EACH(const MethodUse, use, chooser->method_uses) {
        /* DWARF keeps describing code that the linker has dropped. */
        if (chooser->family->has[use->holder] &&
            (use->slot != NO_SLOT || functions_is_start(chooser->functions, use->address)))
            g_array_append_val(candidates, use->address);
    }
    FOR_EACH(const Function, function, chooser->named)
        if (is_method_by_name(chooser, function))
            g_array_append_val(candidates, function->start);
    sorted_make_unique(candidates);
    FOR_EACH(const uint64_t, address, candidates)
        if (functions_may_start(chooser->functions, *address) && is_family_alone(chooser, *address))
            g_array_append_val(chosen, *address);
}

bool methods_choose(const Hierarchy *hierarchy, const LinkedModule *modules, size_t count,
                    const GPtrArray *class_patterns, GArray **chosen)
{
    g_autofree bool *has = g_new0(bool, hierarchy_count(hierarchy));
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    Subtypes family = {hierarchy, class_patterns, has, names};
    gather(&family, modules);
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        Functions *functions = binary_functions(modules[i].binary);
        g_autoptr(GHashTable) asked = g_hash_table_new(g_str_hash, g_str_equal);
        g_autoptr(GHashTable) internal = g_hash_table_new(hash_scope, scopes_equal);
        Chooser chooser = {&family,
                           i,
                           functions,
                           functions_named(functions),
                           hierarchy_method_uses(hierarchy, i),
                           asked,
                           internal};
        find_asked_scopes(&chooser, &modules[i]);
        place_internal_classes(&chooser);
        guint before = chosen[i]->len;
        choose_in(&chooser, chosen[i]);
        any |= chosen[i]->len > before;
    }
    return any;
}

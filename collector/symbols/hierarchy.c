#include "collector/symbols/hierarchy.h"

#include "collector/symbols/sorted.h"

#include <string.h>

/* One step from a class, to a base or to a subtype. */
typedef struct {
    uint64_t from;
    ClassId to;
    const TypeBase *place;
} ClassEdge;

typedef struct {
    ClassId first_type;  /* its RTTI's classes are numbered from here, in order */
    GArray *described;   /* ClassId, for each class of its DWARF */
    GHashTable *by_name; /* to ClassId + 1 */
    GArray *method_uses;
} Member;

struct Hierarchy {
    const LinkedModule *modules;
    size_t count;
    bool reads_dwarf;
    LinkScopes *scopes;
    Member *members;
    GArray *classes;
    GArray *to_bases, *to_subtypes; /* ClassEdge, sorted */
};

static const DebugClasses *debug_classes_of(const Hierarchy *hierarchy, size_t module)
{
    return hierarchy->reads_dwarf ? binary_debug_classes(hierarchy->modules[module].binary) : NULL;
}

static ClassId add_class(Hierarchy *hierarchy, size_t module, const char *name, bool internal)
{
    ClassId id = hierarchy->classes->len;
    g_array_append_val(hierarchy->classes, ((Class){name, module, internal, id, NULL, 0}));
    if (!internal)
        g_hash_table_insert(hierarchy->members[module].by_name, (char *)name,
                            GUINT_TO_POINTER(id + 1));
    return id;
}

static ClassId own_class(const Hierarchy *hierarchy, size_t module, const char *name)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(hierarchy->members[module].by_name, name)) - 1;
}

ClassId hierarchy_lookup(const Hierarchy *hierarchy, size_t module, const char *name)
{
    ClassId id = own_class(hierarchy, module, name);
    const GArray *visible = link_scopes_visible(hierarchy->scopes, module);
    for (guint i = 0; id == NO_CLASS_ID && i < visible->len; i++)
        id = own_class(hierarchy, g_array_index(visible, size_t, i), name);
    return id;
}

static void add_base(Hierarchy *hierarchy, ClassId derived, ClassId base, const TypeBase *place)
{
    if (base == NO_CLASS_ID)
        return;
    g_array_append_val(hierarchy->to_bases, ((ClassEdge){derived, base, place}));
    g_array_append_val(hierarchy->to_subtypes, ((ClassEdge){base, derived, place}));
}

static ClassId class_at(const Hierarchy *hierarchy, size_t from, const Pointer *pointer)
{
    size_t module = 0;
    uint64_t address = 0;
    if (!link_scopes_resolve(hierarchy->scopes, from, pointer, &module, &address))
        return NO_CLASS_ID;
    const GArray *types = binary_rtti(hierarchy->modules[module].binary)->types;
    return sorted_find(types, address)
               ? hierarchy->members[module].first_type + sorted_from(types, address)
               : NO_CLASS_ID;
}

static void add_own_classes(Hierarchy *hierarchy, size_t module)
{
    Member *member = &hierarchy->members[module];
    *member = (Member){hierarchy->classes->len, ARRAY_OF(ClassId),
                       g_hash_table_new(g_str_hash, g_str_equal), ARRAY_OF(MethodUse)};
    const GArray *types = binary_rtti(hierarchy->modules[module].binary)->types;
    FOR_EACH(const TypeInfo, type, types)
        add_class(hierarchy, module, type->name, type->internal);
    const DebugClasses *debug = debug_classes_of(hierarchy, module);
    for (guint i = 0; debug && i < debug->classes->len; i++) {
        const DebugClass *class = &g_array_index(debug->classes, DebugClass, i);
        ClassId id = class->internal ? NO_CLASS_ID : own_class(hierarchy, module, class->name);
        if (id == NO_CLASS_ID && (class->defined || class->internal))
            id = add_class(hierarchy, module, class->name, class->internal);
        g_array_append_val(member->described, id);
    }
}

static void link_types(Hierarchy *hierarchy, size_t module)
{
    Binary *binary = hierarchy->modules[module].binary;
    const Rtti *rtti = binary_rtti(binary);
    for (guint i = 0; i < rtti->types->len; i++) {
        const TypeInfo *type = &g_array_index(rtti->types, TypeInfo, i);
        ClassId id = hierarchy->members[module].first_type + i;
        for (guint j = 0; j < type->base_count; j++) {
            const TypeBase *base = &g_array_index(rtti->bases, TypeBase, type->first_base + j);
            add_base(hierarchy, id, class_at(hierarchy, module, base->type), base);
        }
        ClassId bound = linkage_export(binary_linkage(binary), type->symbol) == type->address
                            ? class_at(hierarchy, module, &(Pointer){.symbol = type->symbol})
                            : NO_CLASS_ID;
        if (bound != NO_CLASS_ID)
            g_array_index(hierarchy->classes, Class, id).bound = bound;
    }
}

static void link_vtable(Hierarchy *hierarchy, size_t module, const Rtti *rtti, const Vtable *vtable)
{
    MethodUse use = {.holder = class_at(hierarchy, module, vtable->type),
                     .primary = vtable->offset_to_top == 0,
                     .table = vtable};
    if (use.holder == NO_CLASS_ID || vtable->slot_count == 0)
        return;
    Class *class = &g_array_index(hierarchy->classes, Class, use.holder);
    if (use.primary && !class->table) {
        class->table = vtable;
        class->table_module = module;
    }
    for (; use.slot < vtable->slot_count; use.slot++) {
        const Pointer *slot = rtti->slots->pdata[vtable->first_slot + use.slot];
        size_t home = 0;
        if (slot && link_scopes_resolve(hierarchy->scopes, module, slot, &home, &use.address))
            g_array_append_val(hierarchy->members[home].method_uses, use);
    }
}

static void link_described(Hierarchy *hierarchy, size_t module, const DebugClasses *debug)
{
    Member *member = &hierarchy->members[module];
    ClassId *ids = (ClassId *)member->described->data;
    for (guint i = 0; i < debug->classes->len; i++) {
        const char *name = g_array_index(debug->classes, DebugClass, i).name;
        if (ids[i] == NO_CLASS_ID)
            ids[i] = hierarchy_lookup(hierarchy, module, name);
        if (ids[i] == NO_CLASS_ID)
            ids[i] = add_class(hierarchy, module, name, false);
    }
    FOR_EACH(const DebugBase, base, debug->bases)
        add_base(hierarchy, ids[base->derived], ids[base->base], NULL);
    FOR_EACH(const DebugMethod, method, debug->methods) {
        MethodUse use = {method->address, ids[method->owner], NO_SLOT, false, NULL};
        g_array_append_val(member->method_uses, use);
    }
}

static void link_module(Hierarchy *hierarchy, size_t module)
{
    Binary *binary = hierarchy->modules[module].binary;
    const Rtti *rtti = binary_rtti(binary);
    link_types(hierarchy, module);
    FOR_EACH(const Vtable, vtable, rtti->vtables)
        link_vtable(hierarchy, module, rtti, vtable);
    if (debug_classes_of(hierarchy, module))
        link_described(hierarchy, module, binary_debug_classes(binary));
}

static Hierarchy *read_hierarchy(const LinkedModule *modules, size_t count, bool reads_dwarf)
{
    Hierarchy *hierarchy = g_new(Hierarchy, 1);
    *hierarchy = (Hierarchy){
        .modules = modules,
        .count = count,
        .reads_dwarf = reads_dwarf,
        .scopes = link_scopes_new(modules, count),
        .members = g_new(Member, count),
        .classes = ARRAY_OF(Class),
        .to_bases = ARRAY_OF(ClassEdge),
        .to_subtypes = ARRAY_OF(ClassEdge),
    };
    for (size_t i = 0; i < count; i++)
        add_own_classes(hierarchy, i);
    for (size_t i = 0; i < count; i++)
        link_module(hierarchy, i);
    for (size_t i = 0; i < count; i++)
        sorted_sort(hierarchy->members[i].method_uses);
    sorted_sort(hierarchy->to_bases);
    sorted_sort(hierarchy->to_subtypes);
    return hierarchy;
}

Hierarchy *hierarchy_new(const LinkedModule *modules, size_t count)
{
    return read_hierarchy(modules, count, true);
}

Hierarchy *hierarchy_new_from_rtti(const LinkedModule *modules, size_t count)
{
    return read_hierarchy(modules, count, false);
}

void hierarchy_free(Hierarchy *hierarchy)
{
    for (size_t i = 0; i < hierarchy->count; i++) {
        g_array_unref(hierarchy->members[i].described);
        g_hash_table_unref(hierarchy->members[i].by_name);
        g_array_unref(hierarchy->members[i].method_uses);
    }
    g_free(hierarchy->members);
    link_scopes_free(hierarchy->scopes);
    g_array_unref(hierarchy->classes);
    g_array_unref(hierarchy->to_bases);
    g_array_unref(hierarchy->to_subtypes);
    g_free(hierarchy);
}

ClassId hierarchy_count(const Hierarchy *hierarchy)
{
    return hierarchy->classes->len;
}

const Class *hierarchy_class(const Hierarchy *hierarchy, ClassId id)
{
    return &g_array_index(hierarchy->classes, Class, id);
}

GArray *hierarchy_bases(const Hierarchy *hierarchy, ClassId id)
{
    GArray *bases = ARRAY_OF(Base);
    guint end = sorted_from(hierarchy->to_bases, (uint64_t)id + 1);
    for (guint i = sorted_from(hierarchy->to_bases, id); i < end; i++) {
        const ClassEdge *step = &g_array_index(hierarchy->to_bases, ClassEdge, i);
        g_array_append_val(bases, ((Base){step->to, step->place}));
    }
    return bases;
}

const GArray *hierarchy_method_uses(const Hierarchy *hierarchy, size_t module)
{
    return hierarchy->members[module].method_uses;
}

/* Extends `reached` (ClassId) by all that the steps lead to. A damaged file may have cycles. */
static void spread(const GArray *steps, GArray *reached)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < reached->len; i++) {
        ClassId from = g_array_index(reached, ClassId, i);
        for (guint j = sorted_from(steps, from); j < steps->len; j++) {
            const ClassEdge *step = &g_array_index(steps, ClassEdge, j);
            if (step->from != from)
                break;
            if (g_hash_table_add(seen, GUINT_TO_POINTER(step->to)))
                g_array_append_val(reached, step->to);
        }
    }
}

void hierarchy_mark_subtypes(const Hierarchy *hierarchy, bool *marked)
{
    g_autoptr(GArray) reached = ARRAY_OF(ClassId);
    for (ClassId id = 0; id < hierarchy->classes->len; id++)
        if (marked[id])
            g_array_append_val(reached, id);
    spread(hierarchy->to_subtypes, reached);
    for (guint i = 0; i < reached->len; i++)
        marked[g_array_index(reached, ClassId, i)] = true;
}

/* Two classes that have the same code and the same name are copies of one. */
static bool is_a(const Hierarchy *hierarchy, ClassId derived, ClassId base)
{
    const Class *wanted = hierarchy_class(hierarchy, base);
    g_autoptr(GArray) reached = ARRAY_OF(ClassId);
    spread(hierarchy->to_bases, g_array_append_val(reached, derived));
    for (guint i = 0; i < reached->len; i++) {
        const Class *class = hierarchy_class(hierarchy, g_array_index(reached, ClassId, i));
        if (class == wanted || (!wanted->internal && strcmp(class->name, wanted->name) == 0))
            return true;
    }
    return false;
}

static bool is_more_basic(const Hierarchy *hierarchy, const MethodUse *use, const MethodUse *than)
{
    if (use->holder == than->holder)
        return use->primary && !than->primary;
    return is_a(hierarchy, than->holder, use->holder);
}

static bool has_base_without_table(const Hierarchy *hierarchy, ClassId id)
{
    g_autoptr(GArray) bases = hierarchy_bases(hierarchy, id);
    FOR_EACH(const Base, base, bases)
        if (!hierarchy_class(hierarchy, base->id)->table)
            return true;
    return false;
}

const MethodUse *hierarchy_owner(const Hierarchy *hierarchy, size_t module, uint64_t address)
{
    const GArray *method_uses = hierarchy->members[module].method_uses;
    guint first = sorted_from(method_uses, address);
    guint end = sorted_from(method_uses, address + 1);
    const MethodUse *owner = NULL;
    for (guint i = first; i < end; i++) {
        const MethodUse *use = &g_array_index(method_uses, MethodUse, i);
        if (use->slot != NO_SLOT && (!owner || is_more_basic(hierarchy, use, owner)))
            owner = use;
    }
    for (guint i = first; owner && i < end; i++) {
        const MethodUse *use = &g_array_index(method_uses, MethodUse, i);
        if (use->slot != NO_SLOT && !is_a(hierarchy, use->holder, owner->holder))
            return NULL;
    }
    /* A secondary table holds the class's own thunks and its bases' methods. A thunk that has its
     * method inlined looks like any method, so only the bases' own tables tell the two apart. */
    if (owner && !owner->primary && has_base_without_table(hierarchy, owner->holder))
        return NULL;
    return owner;
}

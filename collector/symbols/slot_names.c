#include "collector/symbols/slot_names.h"

#include "collector/symbols/forwarders.h"
#include "collector/symbols/hierarchy.h"
#include "collector/symbols/method_names.h"
#include "collector/symbols/sorted.h"

#include <string.h>

enum { OWN_MODULE = 0, MAX_SUBOBJECTS = 1024 };

struct SlotNames {
    GArray *modules; /* LinkedModule: its own, then those of its classes' bases */
    Hierarchy *hierarchy;
    bool has_all_bases;
    guint searched; /* how many modules they were sought in */
};

/* A class or one of its bases, within an object. Those at one offset share a table. */
typedef struct {
    ClassId id;
    uint64_t offset;
} Subobject;

/* One class's vtables are adjacent, the primary one first. */
typedef struct {
    const SlotNames *names;
    Binary *binary;
    const Vtable *first, *end;
    GArray *subobjects;
} ObjectLayout;

static Binary *binary_at(const SlotNames *names, size_t module)
{
    return g_array_index(names->modules, LinkedModule, module).binary;
}

static bool add_definer(SlotNames *names, const char *symbol, const GPtrArray *others)
{
    for (guint i = 0; i < names->modules->len; i++)
        if (linkage_export(binary_linkage(binary_at(names, i)), symbol))
            return true;
    for (guint i = 0; i < others->len; i++) {
        if (linkage_export(binary_linkage(others->pdata[i]), symbol)) {
            g_array_append_val(names->modules, ((LinkedModule){others->pdata[i], 0}));
            return true;
        }
    }
    return false;
}

SlotNames *slot_names_new(Binary *binary)
{
    SlotNames *names = g_new0(SlotNames, 1);
    names->modules = ARRAY_OF(LinkedModule);
    g_array_append_val(names->modules, ((LinkedModule){binary, 0}));
    return names;
}

void slot_names_free(SlotNames *names)
{
    g_clear_pointer(&names->hierarchy, hierarchy_free);
    g_array_unref(names->modules);
    g_free(names);
}

/* A base may be missing because the loader has yet to bring its module. */
static void read_classes(SlotNames *names, const GPtrArray *process)
{
    if (names->hierarchy && (names->has_all_bases || process->len <= names->searched))
        return;
    g_clear_pointer(&names->hierarchy, hierarchy_free);
    names->has_all_bases = true;
    names->searched = process->len;
    for (guint i = 0; i < names->modules->len; i++) {
        const GArray *bases = binary_rtti(binary_at(names, i))->bases;
        FOR_EACH(const TypeBase, base, bases) {
            const char *symbol = base->type->symbol;
            names->has_all_bases &= !symbol || add_definer(names, symbol, process);
        }
    }
    names->hierarchy = hierarchy_new_from_rtti(&g_array_index(names->modules, LinkedModule, 0),
                                               names->modules->len);
}

static uint64_t offset_of(const Vtable *table)
{
    return -(uint64_t)table->offset_to_top;
}

static bool continues(const Vtable *table)
{
    return table->offset_to_top != 0 && table->type->target == table[-1].type->target &&
           table->type->symbol == table[-1].type->symbol;
}

/* Where a virtual base lies depends on the whole object, so the vtables are read. */
static bool locate_base(const ObjectLayout *layout, uint64_t derived, const TypeBase *base,
                        uint64_t *at)
{
    uint64_t distance = (uint64_t)base->offset;
    const Vtable *table = layout->first;
    while (table < layout->end && offset_of(table) != derived)
        table++;
    if (base->is_virtual &&
        (table == layout->end ||
         !image_read(binary_image(layout->binary), table->type->at + sizeof(uint64_t) + distance,
                     &distance, sizeof distance)))
        return false;
    *at = derived + distance;
    return true;
}

static void add_subobject(GArray *subobjects, Subobject added)
{
    FOR_EACH(const Subobject, known, subobjects)
        if (known->id == added.id && known->offset == added.offset)
            return;
    if (subobjects->len < MAX_SUBOBJECTS)
        g_array_append_val(subobjects, added);
}

static ObjectLayout layout_of(const SlotNames *names, const MethodUse *owner, GArray *subobjects)
{
    ObjectLayout layout = {names, binary_at(names, OWN_MODULE), owner->table, owner->table + 1,
                           subobjects};
    const GArray *tables = binary_rtti(layout.binary)->vtables;
    const Vtable *all = &g_array_index(tables, Vtable, 0);
    while (layout.first > all && continues(layout.first))
        layout.first--;
    while (layout.end < all + tables->len && continues(layout.end))
        layout.end++;
    add_subobject(subobjects, (Subobject){owner->holder, 0});
    for (guint i = 0; i < subobjects->len; i++) {
        const Subobject derived = g_array_index(subobjects, Subobject, i);
        g_autoptr(GArray) bases = hierarchy_bases(names->hierarchy, derived.id);
        FOR_EACH(const Base, base, bases) {
            Subobject found = {.id = base->id};
            if (locate_base(&layout, derived.offset, base->place, &found.offset))
                add_subobject(subobjects, found);
        }
    }
    return layout;
}

static const Class *class_of(const ObjectLayout *layout, guint subobject)
{
    return hierarchy_class(layout->names->hierarchy,
                           g_array_index(layout->subobjects, Subobject, subobject).id);
}

/* The last part of a symbol's name. NULL unless it is a method of one of the layout's classes:
 * identical code may have been merged under any name. */
static char *method_of(const ObjectLayout *layout, const char *symbol)
{
    g_autofree char *name = method_name(symbol);
    g_autofree char *scope = method_scope(symbol, name);
    for (guint i = 0; scope && i < layout->subobjects->len; i++)
        if (strcmp(class_of(layout, i)->name, scope) == 0)
            return g_strdup(name + strlen(scope) + strlen("::"));
    return NULL;
}

static const Pointer *slot_at(Binary *binary, const Vtable *table, guint slot)
{
    return slot < table->slot_count ? binary_rtti(binary)->slots->pdata[table->first_slot + slot]
                                    : NULL;
}

static bool is_in_one_slot(Binary *binary, const Vtable *table, const Pointer *pointer)
{
    guint count = 0;
    for (guint i = 0; i < table->slot_count; i++) {
        const Pointer *other = slot_at(binary, table, i);
        count += other && linkage_own_target(binary_linkage(binary), other) == pointer->target;
    }
    return count == 1;
}

static char *method_in_base(const ObjectLayout *layout, const Class *base, guint slot)
{
    Binary *binary = binary_at(layout->names, base->table_module);
    const Pointer *pointer = base->table ? slot_at(binary, base->table, slot) : NULL;
    if (!pointer || pointer->symbol)
        return pointer ? method_of(layout, pointer->symbol) : NULL;
    const GArray *named = functions_named(binary_functions(binary));
    g_autofree char *method = NULL;
    guint end = sorted_from(named, pointer->target + 1);
    for (guint i = sorted_from(named, pointer->target); i < end; i++) {
        g_autofree char *alias = method_of(layout, g_array_index(named, Function, i).symbol);
        if (method && alias && strcmp(method, alias) != 0 && (*method != '~' || *alias != '~'))
            return NULL;
        if (!method)
            method = g_steal_pointer(&alias);
    }
    return is_in_one_slot(binary, base->table, pointer) ? g_steal_pointer(&method) : NULL;
}

static char *method_in_slot(const ObjectLayout *layout, const Vtable *table, guint slot)
{
    char *method = NULL;
    for (guint i = 1; !method && i < layout->subobjects->len; i++)
        if (g_array_index(layout->subobjects, Subobject, i).offset == offset_of(table))
            method = method_in_base(layout, class_of(layout, i), slot);
    return method;
}

/* An override of a secondary base's method has a new slot. The base's holds a thunk to it. */
static char *method_by_thunk(const ObjectLayout *layout, uint64_t address)
{
    for (const Vtable *table = layout->first + 1; table < layout->end; table++) {
        for (guint slot = 0; slot < table->slot_count; slot++) {
            const Pointer *thunk = slot_at(layout->binary, table, slot);
            g_autofree char *method =
                thunk && !thunk->symbol ? method_in_slot(layout, table, slot) : NULL;
            if (method && forwarders_target(layout->binary, thunk->target) == address)
                return g_steal_pointer(&method);
        }
    }
    return NULL;
}

/* "ns::Pool<ns::Job>" gives "ns::Pool<ns::Job>::~Pool". */
static char *destructor_of(const char *class)
{
    g_autofree char *scope = method_scope("_Z", class);
    const char *own = scope ? class + strlen(scope) + strlen("::") : class;
    return g_strdup_printf("%s::~%.*s", class, (int)strcspn(own, "<"), own);
}

char *slot_names_find(SlotNames *names, const GPtrArray *process, uint64_t address)
{
    if (!binary_slot_of(binary_at(names, OWN_MODULE), address))
        return NULL;
    read_classes(names, process);
    const MethodUse *owner = hierarchy_owner(names->hierarchy, OWN_MODULE, address);
    const GArray *tables = binary_rtti(binary_at(names, OWN_MODULE))->vtables;
    if (!owner || (uintptr_t)owner->table - (uintptr_t)tables->data >= tables->len * sizeof(Vtable))
        return NULL;
    g_autoptr(GArray) subobjects = ARRAY_OF(Subobject);
    const ObjectLayout layout = layout_of(names, owner, subobjects);
    const char *class = class_of(&layout, 0)->name;
    g_autofree char *method = method_in_slot(&layout, owner->table, owner->slot);
    if (!method)
        method = method_by_thunk(&layout, address);
    if (method)
        return *method == '~' ? destructor_of(class) : g_strconcat(class, "::", method, NULL);
    /* Numbering continues in secondary vtables, to give each function its own number. */
    guint slot = owner->slot;
    for (const Vtable *table = layout.first; table < owner->table; table++)
        slot += table->slot_count;
    return g_strdup_printf("%s::vfn_%u", class, slot);
}

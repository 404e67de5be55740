#include "collector/scan/virtual_calls.h"

#include "collector/symbols/hierarchy.h"
#include "collector/symbols/sorted.h"

enum { WORD = sizeof(uint64_t), HEADER_WORDS = 2, MAX_TABLE_WORDS = 4096 };

typedef struct {
    uint64_t key; /* a class and a slot, or a slot alone */
    FunctionKey function;
} SlotEntry;

struct VirtualCalls {
    Hierarchy *hierarchy;
    bool *has_cplusplus; /* by module */
    GArray *slots;       /* SlotEntry, by key */
    GArray *subtypes;    /* SlotEntry: a class, and one that derives from it directly */
    GHashTable *callees; /* by the key of a slot */
};

static uint64_t slot_key(ClassId class, uint32_t slot)
{
    return (uint64_t) class << 32 | slot;
}

static void add_entry(GArray *entries, uint64_t key, uint64_t value)
{
    g_array_append_val(entries, ((SlotEntry){key, value}));
}

static void add_methods(VirtualCalls *calls, ModuleCode *code, size_t module)
{
    FOR_EACH(const MethodUse, use, hierarchy_method_uses(calls->hierarchy, module)) {
        if (!module_code_add_function(code, use->address))
            continue;
        const FunctionKey function = function_key(module, use->address);
        add_entry(calls->slots, slot_key(NO_CLASS_ID, use->slot), function);
        add_entry(calls->slots, slot_key(use->holder, use->slot), function);
    }
}

/* A table without type information: a struct of functions, or that of a class built with -fno-rtti,
 * whose first slot may be two words past the address that is referred to. */
static void add_plain_tables(VirtualCalls *calls, Bindings *bindings, ModuleCode *code,
                             size_t module)
{
    const Linkage *linkage = binary_linkage(module_code_binary(code));
    const GArray *vtables = binary_rtti(module_code_binary(code))->vtables;
    guint next = 0;
    uint64_t typed_end = 0;
    FOR_EACH(const Pointer, pointer, linkage_pointers(linkage)) {
        for (const Vtable *table;
             next < vtables->len &&
             (table = &g_array_index(vtables, Vtable, next))->type->at <= pointer->at;
             next++)
            typed_end = table->type->at + (table->slot_count + 1) * WORD;
        const uint64_t *start = sorted_floor(module_code_data_references(code), pointer->at);
        if (pointer->in_got || pointer->at < typed_end || !start ||
            (pointer->at - *start) / WORD >= MAX_TABLE_WORDS)
            continue;
        const Callee *callee = bindings_of_pointer(bindings, module, pointer);
        const uint32_t slot = (uint32_t)((pointer->at - *start) / WORD);
        const bool has_header = slot >= HEADER_WORDS && !linkage_pointer_at(linkage, *start) &&
                                !linkage_pointer_at(linkage, *start + WORD);
        for (guint i = 0; callee && i < callee->targets->len; i++) {
            const FunctionKey function = g_array_index(callee->targets, FunctionKey, i);
            add_entry(calls->slots, slot_key(NO_CLASS_ID, slot), function);
            if (has_header)
                add_entry(calls->slots, slot_key(NO_CLASS_ID, slot - HEADER_WORDS), function);
        }
    }
}

VirtualCalls *virtual_calls_new(const LinkedModule *modules, ModuleCode *const *codes, size_t count,
                                Bindings *bindings)
{
    VirtualCalls *calls = g_new(VirtualCalls, 1);
    *calls = (VirtualCalls){hierarchy_new_from_rtti(modules, count), g_new(bool, count),
                            ARRAY_OF(SlotEntry), ARRAY_OF(SlotEntry),
                            g_hash_table_new_full(NULL, NULL, NULL, callee_free)};
    for (size_t i = 0; i < count; i++) {
        calls->has_cplusplus[i] = binary_rtti(modules[i].binary)->types->len > 0;
        add_methods(calls, codes[i], i);
        if (module_kind(binary_module(modules[i].binary)) == MODULE_OTHER)
            add_plain_tables(calls, bindings, codes[i], i);
    }
    for (ClassId id = 0; id < hierarchy_count(calls->hierarchy); id++) {
        g_autoptr(GArray) bases = hierarchy_bases(calls->hierarchy, id);
        FOR_EACH(const Base, base, bases)
            add_entry(calls->subtypes, base->id, id);
    }
    sorted_sort(calls->slots);
    sorted_sort(calls->subtypes);
    return calls;
}

void virtual_calls_free(VirtualCalls *calls)
{
    hierarchy_free(calls->hierarchy);
    g_free(calls->has_cplusplus);
    g_array_unref(calls->slots);
    g_array_unref(calls->subtypes);
    g_hash_table_unref(calls->callees);
    g_free(calls);
}

static void append_values(const GArray *entries, uint64_t key, GArray *values)
{
    for (guint i = sorted_from(entries, key);
         i < entries->len && g_array_index(entries, SlotEntry, i).key == key; i++)
        g_array_append_val(values, g_array_index(entries, SlotEntry, i).function);
}

/* The class that all holders of a method derive from, or NO_CLASS_ID. */
static ClassId class_of(const VirtualCalls *calls, FunctionKey method)
{
    const MethodUse *owner =
        hierarchy_owner(calls->hierarchy, key_module(method), key_address(method));
    return owner && owner->primary ? owner->holder : NO_CLASS_ID;
}

/* uint64_t: a class, and the bases in which its method may be written, though they do not show it:
 * compilers omit the tables that no object uses. */
static GArray *with_hidden_bases(const VirtualCalls *calls, ClassId class)
{
    GArray *classes = g_array_append_vals(ARRAY_OF(uint64_t), &(uint64_t){class}, 1);
    const ClassId count = hierarchy_count(calls->hierarchy);
    for (guint i = 0; class != NO_CLASS_ID && i < MIN(classes->len, count); i++) {
        g_autoptr(GArray) bases =
            hierarchy_bases(calls->hierarchy, (ClassId)g_array_index(classes, uint64_t, i));
        FOR_EACH(const Base, base, bases)
            if (!hierarchy_class(calls->hierarchy, base->id)->table)
                g_array_append_vals(classes, &(uint64_t){base->id}, 1);
    }
    return classes;
}

static void append_overriders(const VirtualCalls *calls, ClassId class, uint32_t slot,
                              GArray *functions)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) classes = with_hidden_bases(calls, class);
    for (guint i = 0; i < classes->len; i++) {
        const uint64_t id = g_array_index(classes, uint64_t, i);
        if (!g_hash_table_add(seen, GSIZE_TO_POINTER(id)))
            continue;
        append_values(calls->slots, slot_key((ClassId)id, slot), functions);
        append_values(calls->subtypes, id, classes);
    }
}

const Callee *virtual_calls_find(VirtualCalls *calls, FunctionKey caller, VirtualCall call)
{
    if (!calls->has_cplusplus[key_module(caller)])
        return NULL;
    const ClassId class = call.is_on_this ? class_of(calls, caller) : NO_CLASS_ID;
    void *key = GSIZE_TO_POINTER(slot_key(class, call.slot));
    Callee *callee = g_hash_table_lookup(calls->callees, key);
    if (!callee) {
        callee = callee_new(SCAN_CALL_VIRTUAL, NULL);
        append_overriders(calls, class, call.slot, callee->targets);
        sorted_make_unique(callee->targets);
        g_hash_table_insert(calls->callees, key, callee);
    }
    return callee->targets->len > 0 ? callee : NULL;
}

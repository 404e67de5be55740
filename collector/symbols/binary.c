#include "collector/symbols/binary.h"

#include "collector/symbols/sorted.h"

struct Binary {
    const Module *module;
    NamesOpener *open; /* or NULL */
    void *context;
    Names *names;
    ElfImage *image;
    Linkage *linkage;
    Functions *functions;
    Rtti *rtti;
    GArray *slot_uses;
    DebugClasses *debug_classes;
    bool debug_classes_tried;
};

Binary *binary_new(const Module *module, NamesOpener *open, void *context)
{
    return g_memdup2(&(Binary){module, open, .context = context}, sizeof(Binary));
}

void binary_free(Binary *binary)
{
    g_clear_pointer(&binary->debug_classes, debug_classes_free);
    g_clear_pointer(&binary->slot_uses, g_array_unref);
    g_clear_pointer(&binary->rtti, rtti_free);
    g_clear_pointer(&binary->functions, functions_free);
    g_clear_pointer(&binary->linkage, linkage_free);
    g_clear_pointer(&binary->image, image_close);
    g_clear_pointer(&binary->names, names_close);
    g_free(binary);
}

const Module *binary_module(const Binary *binary)
{
    return binary->module;
}

Names *binary_names(Binary *binary)
{
    if (!binary->names)
        binary->names = binary->open ? binary->open(binary->module, binary->context)
                                     : names_open(binary->module);
    return binary->names;
}

ElfImage *binary_image(Binary *binary)
{
    if (!binary->image)
        binary->image = image_open(module_fd(binary->module));
    return binary->image;
}

const Linkage *binary_linkage(Binary *binary)
{
    if (!binary->linkage)
        binary->linkage = linkage_read(binary_image(binary));
    return binary->linkage;
}

Functions *binary_functions(Binary *binary)
{
    if (!binary->functions)
        binary->functions = functions_read(binary->module, binary_image(binary),
                                           names_symbols(binary_names(binary)));
    return binary->functions;
}

const Rtti *binary_rtti(Binary *binary)
{
    if (!binary->rtti)
        binary->rtti =
            rtti_read(binary_image(binary), binary_linkage(binary), binary_functions(binary));
    return binary->rtti;
}

static bool has_methods(Binary *binary)
{
    const GArray *named = functions_named(binary_functions(binary));
    FOR_EACH(const Function, function, named)
        if (function->scope)
            return true;
    return false;
}

const DebugClasses *binary_debug_classes(Binary *binary)
{
    /* Opening DWARF unpacks all of it, so C libraries are skipped. */
    if (!binary->debug_classes_tried && has_methods(binary))
        binary->debug_classes = debug_classes_read(binary->module);
    binary->debug_classes_tried = true;
    return binary->debug_classes;
}

static GArray *index_slots(const Rtti *rtti, const Linkage *linkage)
{
    GArray *uses = ARRAY_OF(SlotUse);
    for (guint i = 0; i < rtti->vtables->len; i++) {
        const Vtable *vtable = &g_array_index(rtti->vtables, Vtable, i);
        for (guint j = 0; j < vtable->slot_count; j++) {
            const Pointer *slot = rtti->slots->pdata[vtable->first_slot + j];
            if (slot)
                g_array_append_val(uses, ((SlotUse){linkage_own_target(linkage, slot), i, j}));
        }
    }
    sorted_make_unique(uses);
    return uses;
}

const SlotUse *binary_slot_of(Binary *binary, uint64_t address)
{
    if (!binary->slot_uses)
        binary->slot_uses = index_slots(binary_rtti(binary), binary_linkage(binary));
    return sorted_find(binary->slot_uses, address);
}

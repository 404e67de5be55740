#include "collector/symbols/relays.h"

#include "collector/symbols/method_names.h"
#include "collector/symbols/outline.h"
#include "collector/symbols/sorted.h"

#include <string.h>

typedef struct {
    uint64_t address;   /* in this module, or 0 */
    const char *symbol; /* or NULL */
} Callee;

static Outline *outline_of(Survey *survey, uint64_t start, uint64_t limit)
{
    return outline_read(survey_image(survey), start, functions_end(survey_functions(survey), start),
                        limit);
}

static Callee callee_of(Survey *survey, const Outline *outline, guint index)
{
    const Transfer *transfer = &g_array_index(outline->transfers, Transfer, index);
    const Function *function = functions_at(survey_functions(survey), transfer->address);
    if (function)
        return (Callee){function->start, function->symbol};
    const Pointer *slot =
        transfer->slot ? linkage_pointer_at(survey_linkage(survey), transfer->slot) : NULL;
    if (slot && slot->in_got)
        return (Callee){linkage_own_target(survey_linkage(survey), slot), slot->symbol};
    return (Callee){transfer->address, NULL};
}

/* The function that it was split from sees every call, and this one only some. */
static bool is_entered_by_its_whole(Survey *survey, const Function *part)
{
    const GPtrArray *relatives = functions_relatives(survey_functions(survey), part);
    for (guint i = 0; i < relatives->len; i++) {
        const Function *whole = relatives->pdata[i];
        if (!method_is_same_function(whole->symbol, part->symbol))
            continue;
        g_autoptr(Outline) outline = outline_of(survey, whole->start, OUTLINE_WHOLE);
        for (guint j = 0; j < outline->transfers->len; j++)
            if (g_array_index(outline->transfers, Transfer, j).address == part->start)
                return true;
    }
    return false;
}

static bool is_form_of(Survey *survey, Callee callee, const Function *function)
{
    const GArray *named = functions_named(survey_functions(survey));
    if (callee.address == function->start)
        return false;
    if (callee.address == 0)
        return callee.symbol && method_is_same_function(callee.symbol, function->symbol);
    for (guint i = sorted_from(named, callee.address); i < named->len; i++) {
        const Function *alias = &g_array_index(named, Function, i);
        if (alias->start != callee.address)
            break;
        if (alias->kind == FUNCTION_WHOLE && strcmp(alias->name, function->name) == 0 &&
            method_is_same_function(alias->symbol, function->symbol))
            return true;
    }
    return false;
}

/* A call that depends on a condition is recursion, and counts. */
static bool passes_on_by_symbol(Survey *survey, const Function *function)
{
    g_autoptr(Outline) outline = outline_of(survey, function->start, OUTLINE_BRIEF);
    for (guint i = 0; i < outline->certain; i++)
        if (is_form_of(survey, callee_of(survey, outline, i), function))
            return true;
    return false;
}

static uint64_t slot_target(Survey *survey, const Vtable *vtable, guint index)
{
    const Pointer *slot = survey_rtti(survey)->slots->pdata[vtable->first_slot + index];
    return slot ? linkage_own_target(survey_linkage(survey), slot) : 0;
}

static bool same_type(const Vtable *a, const Vtable *b)
{
    return a->type->target == b->type->target && a->type->symbol == b->type->symbol;
}

/* The tables of one class lie side by side. */
static bool class_has(Survey *survey, guint table, uint64_t address)
{
    const GArray *vtables = survey_rtti(survey)->vtables;
    const Vtable *all = &g_array_index(vtables, Vtable, 0);
    guint first = table;
    while (first > 0 && same_type(&all[first - 1], &all[table]))
        first--;
    for (guint i = first; i < vtables->len && same_type(&all[i], &all[table]); i++)
        for (guint j = 0; j < all[i].slot_count; j++)
            if (slot_target(survey, &all[i], j) == address)
                return true;
    return false;
}

/* Linked in and stripped, operator delete is a bare jump to free. */
static bool frees(Survey *survey, Callee callee)
{
    if (callee.symbol)
        return g_str_has_prefix(callee.symbol, "_Zdl") || strstr(callee.symbol, "dlEPv") ||
               strcmp(callee.symbol, "free") == 0;
    g_autoptr(Outline) outline = outline_of(survey, callee.address, OUTLINE_BRIEF);
    return outline->instructions == 1 && outline->in_body == 1;
}

/* A destructor sets its object's table, unless the compiler saw no use in it. */
static bool sets_table(Survey *survey, uint64_t start, const Vtable *vtable)
{
    g_autoptr(Outline) outline = outline_of(survey, start, OUTLINE_BRIEF);
    for (guint i = 0; i < outline->addresses->len; i++)
        if (g_array_index(outline->addresses, uint64_t, i) == vtable->type->at + sizeof(uint64_t))
            return true;
    return false;
}

static uint64_t first_callee(Survey *survey, const Outline *outline)
{
    return outline->certain > 0 ? callee_of(survey, outline, 0).address : 0;
}

static bool only_adjusts(const Outline *outline)
{
    return outline->in_body == 1 && !outline->stores &&
           (outline->adjusts_this || outline->adjusts_result);
}

/* GCC adjusts `this` and a covariant result in two thunks, of which the second is in no table. */
static uint64_t past_second_thunk(Survey *survey, uint64_t start)
{
    g_autoptr(Outline) outline = outline_of(survey, start, OUTLINE_BRIEF);
    return only_adjusts(outline) ? first_callee(survey, outline) : 0;
}

/* Without a symbol, the shape of the code tells. */
uint64_t relays_target(Survey *survey, uint64_t start)
{
    const SlotUse *use = survey_slot_of(survey, start);
    if (!use)
        return 0;
    g_autoptr(Outline) outline = outline_of(survey, start, OUTLINE_BRIEF);
    uint64_t first = first_callee(survey, outline);
    if (first != 0 && only_adjusts(outline) && !class_has(survey, use->vtable, first))
        first = past_second_thunk(survey, first);
    if (first == 0 || first == start || !class_has(survey, use->vtable, first))
        return 0;
    if (only_adjusts(outline))
        return first;
    /* The deleting destructor's slot follows the complete one's. */
    const Vtable *vtable = &g_array_index(survey_rtti(survey)->vtables, Vtable, use->vtable);
    bool follows = use->slot > 0 && slot_target(survey, vtable, use->slot - 1) == first;
    bool deletes = outline->in_body == 2 && frees(survey, callee_of(survey, outline, 1));
    if (follows)
        return deletes || sets_table(survey, first, vtable) ? first : 0;
    return deletes && outline->adjusts_this ? first : 0;
}

static bool is_relay(Survey *survey, uint64_t address, const GArray *chosen)
{
    const Function *function = functions_at(survey_functions(survey), address);
    if (!function)
        return sorted_find(chosen, relays_target(survey, address)) != NULL;
    return function->kind == FUNCTION_PART ? is_entered_by_its_whole(survey, function)
                                           : passes_on_by_symbol(survey, function);
}

void relays_remove(Survey *survey, GArray *addresses)
{
    sorted_make_unique(addresses);
    g_autoptr(GArray) chosen = g_array_copy(addresses);
    g_array_set_size(addresses, 0);
    for (guint i = 0; i < chosen->len; i++)
        if (!is_relay(survey, g_array_index(chosen, uint64_t, i), chosen))
            g_array_append_val(addresses, g_array_index(chosen, uint64_t, i));
}

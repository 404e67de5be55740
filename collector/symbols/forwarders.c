#include "collector/symbols/forwarders.h"

#include "collector/symbols/code_scan.h"
#include "collector/symbols/method_names.h"
#include "collector/symbols/sorted.h"

#include <string.h>

typedef struct {
    uint64_t address;   /* in this module, or 0 */
    const char *symbol; /* or NULL */
} Callee;

static CodeScan *scan_of(Binary *binary, uint64_t start, uint64_t limit)
{
    return code_scan_read(binary_image(binary), start,
                          functions_end(binary_functions(binary), start), limit);
}

static Callee callee_of(Binary *binary, const CodeScan *scan, guint index)
{
    const ControlTransfer *transfer = &g_array_index(scan->transfers, ControlTransfer, index);
    const Function *function = functions_at(binary_functions(binary), transfer->address);
    if (function)
        return (Callee){function->start, function->symbol};
    const Pointer *slot =
        transfer->slot ? linkage_pointer_at(binary_linkage(binary), transfer->slot) : NULL;
    if (slot && slot->in_got)
        return (Callee){linkage_own_target(binary_linkage(binary), slot), slot->symbol};
    return (Callee){transfer->address, NULL};
}

/* The function that a part was split from gets every call, and the part only some. */
static bool is_entered_by_its_whole(Binary *binary, const Function *part)
{
    const GPtrArray *relatives = functions_relatives(binary_functions(binary), part);
    for (guint i = 0; i < relatives->len; i++) {
        const Function *whole = relatives->pdata[i];
        if (!method_is_same_function(whole->symbol, part->symbol))
            continue;
        g_autoptr(CodeScan) scan = scan_of(binary, whole->start, SCAN_WHOLE);
        FOR_EACH(const ControlTransfer, transfer, scan->transfers)
            if (transfer->address == part->start)
                return true;
    }
    return false;
}

static bool is_form_of(Binary *binary, Callee callee, const Function *function)
{
    const GArray *named = functions_named(binary_functions(binary));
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
static bool passes_on_by_symbol(Binary *binary, const Function *function)
{
    g_autoptr(CodeScan) scan = scan_of(binary, function->start, SCAN_BRIEF);
    for (guint i = 0; i < scan->certain; i++)
        if (is_form_of(binary, callee_of(binary, scan, i), function))
            return true;
    return false;
}

static uint64_t slot_target(Binary *binary, const Vtable *vtable, guint index)
{
    const Pointer *slot = binary_rtti(binary)->slots->pdata[vtable->first_slot + index];
    return slot ? linkage_own_target(binary_linkage(binary), slot) : 0;
}

static bool same_type(const Vtable *a, const Vtable *b)
{
    return a->type->target == b->type->target && a->type->symbol == b->type->symbol;
}

/* The vtables of one class are adjacent. */
static bool class_has(Binary *binary, guint table, uint64_t address)
{
    const GArray *vtables = binary_rtti(binary)->vtables;
    const Vtable *all = &g_array_index(vtables, Vtable, 0);
    guint first = table;
    while (first > 0 && same_type(&all[first - 1], &all[table]))
        first--;
    for (guint i = first; i < vtables->len && same_type(&all[i], &all[table]); i++)
        for (guint j = 0; j < all[i].slot_count; j++)
            if (slot_target(binary, &all[i], j) == address)
                return true;
    return false;
}

/* In a stripped static program, operator delete is only a jump to free. */
static bool frees(Binary *binary, Callee callee)
{
    if (callee.symbol)
        return g_str_has_prefix(callee.symbol, "_Zdl") || strstr(callee.symbol, "dlEPv") ||
               strcmp(callee.symbol, "free") == 0;
    g_autoptr(CodeScan) scan = scan_of(binary, callee.address, SCAN_BRIEF);
    return scan->instructions == 1 && scan->in_body == 1;
}

/* A destructor sets its object's vtable pointer, unless that is optimised away. */
static bool sets_table(Binary *binary, uint64_t start, const Vtable *vtable)
{
    g_autoptr(CodeScan) scan = scan_of(binary, start, SCAN_BRIEF);
    FOR_EACH(const uint64_t, address, scan->addresses)
        if (*address == vtable->type->at + sizeof(uint64_t))
            return true;
    return false;
}

static uint64_t first_callee(Binary *binary, const CodeScan *scan)
{
    return scan->certain > 0 ? callee_of(binary, scan, 0).address : 0;
}

static bool only_adjusts(const CodeScan *scan)
{
    return scan->in_body == 1 && !scan->stores && (scan->adjusts_this || scan->adjusts_result);
}

/* GCC adjusts `this` and a covariant result in two thunks, of which the second is in no table. */
static uint64_t past_second_thunk(Binary *binary, uint64_t start)
{
    g_autoptr(CodeScan) scan = scan_of(binary, start, SCAN_BRIEF);
    return only_adjusts(scan) ? first_callee(binary, scan) : 0;
}

/* Without a symbol, the instructions decide. */
uint64_t forwarders_target(Binary *binary, uint64_t start)
{
    const SlotUse *use = binary_slot_of(binary, start);
    if (!use)
        return 0;
    g_autoptr(CodeScan) scan = scan_of(binary, start, SCAN_BRIEF);
    uint64_t first = first_callee(binary, scan);
    if (first != 0 && only_adjusts(scan) && !class_has(binary, use->vtable, first))
        first = past_second_thunk(binary, first);
    if (first == 0 || first == start || !class_has(binary, use->vtable, first))
        return 0;
    if (only_adjusts(scan))
        return first;
    /* The deleting destructor's slot follows the complete one's. */
    const Vtable *vtable = &g_array_index(binary_rtti(binary)->vtables, Vtable, use->vtable);
    bool follows = use->slot > 0 && slot_target(binary, vtable, use->slot - 1) == first;
    bool deletes = scan->in_body == 2 && frees(binary, callee_of(binary, scan, 1));
    if (follows)
        return deletes || sets_table(binary, first, vtable) ? first : 0;
    return deletes && scan->adjusts_this ? first : 0;
}

static bool is_forwarder(Binary *binary, uint64_t address, const GArray *chosen)
{
    const Function *function = functions_at(binary_functions(binary), address);
    if (!function)
        return sorted_find(chosen, forwarders_target(binary, address)) != NULL;
    return function->kind == FUNCTION_PART ? is_entered_by_its_whole(binary, function)
                                           : passes_on_by_symbol(binary, function);
}

void forwarders_remove(Binary *binary, GArray *addresses)
{
    sorted_make_unique(addresses);
    g_autoptr(GArray) chosen = g_array_copy(addresses);
    g_array_set_size(addresses, 0);
    FOR_EACH(const uint64_t, address, chosen)
        if (!is_forwarder(binary, *address, chosen))
            g_array_append_val(addresses, *address);
}

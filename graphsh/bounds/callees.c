#include "graphsh/bounds/callees.h"

/* An allocator of the program's own is a boundary too, and may take locks. */
static bool stays_in_system(const Scan *scan, const ScanCall *call)
{
    const ScanTargets targets = scan_targets(scan, call);
    for (uint32_t i = 0; i < targets.count; i++) {
        const uint32_t flags = scan_function(scan, targets.ids[i])->flags;
        if (!(flags & (SCAN_SYSTEM | SCAN_MISSING)) || flags & SCAN_CALLS_BACK)
            return false;
    }
    return true;
}

/* Only a program that has overrun a buffer gets there, and no bound covers that. */
static bool reports_overrun(const Scan *scan, const ScanCall *call)
{
    const ScanTargets targets = scan_targets(scan, call);
    return call->kind == SCAN_CALL_DIRECT && targets.count == 1 &&
           g_str_has_prefix(scan_function(scan, targets.ids[0])->name, "::__stack_chk_fail");
}

/* Only a price on instructions or on its functions could be due within such a call. */
static bool is_free_computation(const Scan *scan, const CostTable *cost_table, const ScanCall *call)
{
    const ScanTargets targets = scan_targets(scan, call);
    bool is_free = !cost_table->prices_instructions && !cost_table->functions;
    for (uint32_t i = 0; i < targets.count && is_free; i++)
        is_free = scan_function(scan, targets.ids[i])->flags & SCAN_ONLY_COMPUTES;
    return is_free;
}

CallPrice callees_price(const Scan *scan, const CostTable *cost_table, const ScanCall *call)
{
    if (cost_table->site != NO_ID)
        return (CallPrice){.price = call == scan_call(scan, cost_table->site)};
    if (call->boundary == NO_ID)
        return (CallPrice){.covers_callee = reports_overrun(scan, call) ||
                                            is_free_computation(scan, cost_table, call)};
    CallPrice price = cost_table->boundaries[call->boundary];
    price.covers_callee &= stays_in_system(scan, call);
    return price;
}

/* A virtual call's targets come from the classes that have type information, so there may be more.
 */
bool callees_are_open(const CostTable *cost_table, const ScanCall *call)
{
    return cost_table->site == NO_ID &&
           (scan_call_is_unresolved(call) || call->kind == SCAN_CALL_VIRTUAL);
}

ScanTargets callees_of(const Scan *scan, const CostTable *cost_table, const ScanCall *call)
{
    if (cost_table->follows_threads && scan_call_role(scan, call) == ROLE_THREAD_CREATE)
        return (ScanTargets){&call->passed, call->passed != NO_ID};
    if (callees_are_open(cost_table, call) || callees_price(scan, cost_table, call).covers_callee)
        return (ScanTargets){0};
    return scan_targets(scan, call);
}

static bool has_own_cost(const Scan *scan, const CostTable *cost_table, ScanFunctionId id)
{
    const ScanFunction *function = scan_function(scan, id);
    if (cost_table->prices_instructions ||
        (cost_table->functions && cost_table->functions[id] > 0) ||
        (function->summary_size == 0 && cost_table->site == NO_ID))
        return true;
    for (uint32_t i = 0; i < function->call_count; i++) {
        const ScanCall *call = scan_call(scan, function->first_call + i);
        const CallPrice price = callees_price(scan, cost_table, call);
        if (price.price > 0 || price.is_open || callees_are_open(cost_table, call))
            return true;
    }
    return false;
}

typedef struct {
    ScanFunctionId caller;
    uint32_t next; /* the same callee's next, or NO_ID */
} CallerLink;

bool *callees_find_costly(const Scan *scan, const CostTable *cost_table)
{
    const uint32_t count = scan->functions->len;
    g_autofree uint32_t *first_link = no_ids_new(count);
    g_autoptr(GArray) links = ARRAY_OF(CallerLink);
    FOR_EACH(ScanCall, call, scan->calls) {
        const ScanTargets callees = callees_of(scan, cost_table, call);
        for (uint32_t i = 0; i < callees.count; i++) {
            g_array_append_val(links, ((CallerLink){call->caller, first_link[callees.ids[i]]}));
            first_link[callees.ids[i]] = links->len - 1;
        }
    }
    bool *is_costly = g_new0(bool, count + 1);
    g_autoptr(GArray) found = ARRAY_OF(ScanFunctionId);
    for (ScanFunctionId id = 0; id < count; id++) {
        is_costly[id] = has_own_cost(scan, cost_table, id);
        if (is_costly[id])
            g_array_append_val(found, id);
    }
    for (guint i = 0; i < found->len; i++) {
        for (uint32_t at = first_link[g_array_index(found, ScanFunctionId, i)]; at != NO_ID;) {
            const CallerLink *link = &g_array_index(links, CallerLink, at);
            if (!is_costly[link->caller])
                g_array_append_val(found, link->caller);
            is_costly[link->caller] = true;
            at = link->next;
        }
    }
    return is_costly;
}

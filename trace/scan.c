#include "trace/scan.h"

#include "common/order.h"

Scan *scan_new(void)
{
    Scan *scan = g_new(Scan, 1);
    *scan = (Scan){ARRAY_OF(ScanModule),       ARRAY_OF(ScanBoundary),
                   ARRAY_OF(ScanFunction),     ARRAY_OF(ScanCall),
                   ARRAY_OF(ScanTargetSet),    ARRAY_OF(ScanFunctionId),
                   g_ptr_array_new(),          NO_ID,
                   g_string_chunk_new(1 << 16)};
    return scan;
}

void scan_free(Scan *scan)
{
    g_array_unref(scan->modules);
    g_array_unref(scan->boundaries);
    g_array_unref(scan->functions);
    g_array_unref(scan->calls);
    g_array_unref(scan->target_sets);
    g_array_unref(scan->targets);
    g_ptr_array_unref(scan->notes);
    g_string_chunk_free(scan->strings);
    g_free(scan);
}

static int compare_start(const ScanFunction *function, uint32_t module, uint64_t address)
{
    return COMPARE(function->module, module) ?: COMPARE(function->address, address);
}

ScanFunctionId scan_find_function(const Scan *scan, uint32_t module, uint64_t address)
{
    const uint32_t count = scan->functions->len;
    const ScanFunctionId id =
        BISECT(middle, 0, count, compare_start(scan_function(scan, middle), module, address) < 0);
    return address && id < count && compare_start(scan_function(scan, id), module, address) == 0
               ? id
               : NO_ID;
}

ScanCallId scan_find_call(const Scan *scan, ScanFunctionId caller, uint64_t address)
{
    const ScanFunction *function = scan_function(scan, caller);
    const ScanCallId after =
        BISECT(middle, function->first_call, function->first_call + function->call_count,
               scan_call(scan, middle)->address <= address);
    if (after == function->first_call)
        return NO_ID;
    const ScanCall *call = scan_call(scan, after - 1);
    return address - call->address < call->size ? after - 1 : NO_ID;
}

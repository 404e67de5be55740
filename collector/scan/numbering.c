#include "collector/scan/numbering.h"

#include "collector/symbols/sorted.h"
#include "common/function_name.h"
#include "common/hash_table.h"

Findings findings_new(Scan *scan)
{
    return (Findings){scan,
                      ARRAY_OF(FoundFunction),
                      ARRAY_OF(FoundCall),
                      g_hash_table_new(NULL, NULL),
                      g_hash_table_new(NULL, NULL),
                      g_hash_table_new(NULL, NULL),
                      NULL};
}

void findings_clear(Findings *findings)
{
    g_array_unref(findings->functions);
    g_array_unref(findings->calls);
    g_hash_table_unref(findings->taken);
    g_hash_table_unref(findings->escaping);
    g_hash_table_unref(findings->computing);
}

static void add_missing(Findings *findings, const GPtrArray *missing)
{
    Scan *scan = findings->scan;
    const uint32_t module = scan->modules->len;
    if (missing->len > 0)
        g_array_append_val(scan->modules, ((ScanModule){"", "", "", false}));
    for (guint i = 0; i < missing->len; i++) {
        g_autofree char *name = function_name(missing->pdata[i]);
        const FoundFunction found = {function_key(module, i),
                                     {0, g_string_chunk_insert(scan->strings, name), module,
                                      SCAN_HAS_SYMBOL | SCAN_MISSING, .boundary = NO_ID}};
        g_array_append_val(findings->functions, found);
    }
}

static ScanFunctionId target_of(const Findings *findings, const Callee *callee, guint index)
{
    return sorted_from(findings->functions, g_array_index(callee->targets, FunctionKey, index));
}

static ScanFunctionId only_target_of(const Findings *findings, const Callee *callee)
{
    return callee && callee->targets->len == 1 ? target_of(findings, callee, 0) : NO_ID;
}

/* `sets` has each Callee's set so far, from 1. */
static uint32_t set_of(const Findings *findings, GHashTable *sets, const Callee *callee)
{
    Scan *scan = findings->scan;
    const uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(sets, callee));
    if (known)
        return known - 1;
    const ScanTargetSet set = {scan->targets->len, callee ? callee->targets->len : 0};
    for (guint i = 0; i < set.count; i++)
        g_array_append_vals(scan->targets, &(ScanFunctionId){target_of(findings, callee, i)}, 1);
    g_array_append_val(scan->target_sets, set);
    g_hash_table_insert(sets, (Callee *)callee, GUINT_TO_POINTER(scan->target_sets->len));
    return scan->target_sets->len - 1;
}

static void flag_targets(const Findings *findings, GHashTable *callees, uint32_t required,
                         uint32_t flag)
{
    HASH_TABLE_FOR_EACH(callees, key, value) {
        const Callee *callee = key;
        for (guint i = 0; i < callee->targets->len; i++) {
            ScanFunction *function = &g_array_index(findings->scan->functions, ScanFunction,
                                                    target_of(findings, callee, i));
            if ((function->flags & required) == required)
                function->flags |= flag;
        }
    }
}

void findings_number(Findings *findings, const GPtrArray *missing)
{
    Scan *scan = findings->scan;
    add_missing(findings, missing);
    sorted_sort(findings->functions);
    g_autoptr(GHashTable) sets = g_hash_table_new(NULL, NULL);
    FOR_EACH(const FoundFunction, found, findings->functions) {
        ScanFunction function = found->function;
        function.first_call = scan->calls->len;
        for (uint32_t i = 0; i < function.call_count; i++) {
            const FoundCall *from =
                &g_array_index(findings->calls, FoundCall, found->function.first_call + i);
            ScanCall call = from->call;
            call.caller = scan->functions->len;
            call.targets = set_of(findings, sets, from->callee);
            call.passed = only_target_of(findings, from->passed);
            g_array_append_val(scan->calls, call);
        }
        g_array_append_val(scan->functions, function);
    }
    flag_targets(findings, findings->taken, 0, SCAN_ADDRESS_TAKEN);
    flag_targets(findings, findings->escaping, 0, SCAN_ADDRESS_ESCAPES);
    flag_targets(findings, findings->computing, SCAN_SYSTEM, SCAN_ONLY_COMPUTES);
    scan->main = only_target_of(findings, findings->main);
    if (scan->main != NO_ID && !(scan_function(scan, scan->main)->flags & SCAN_HAS_SYMBOL))
        g_array_index(scan->functions, ScanFunction, scan->main).name = "::main";
}

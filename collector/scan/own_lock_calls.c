#include "collector/scan/own_lock_calls.h"

#include "collector/capture/lock_function.h"
#include "common/pattern.h"

static void mark_functions(Scan *scan, const Pattern *pattern, Role role)
{
    FOR_EACH(ScanFunction, function, scan->functions) {
        if (function->boundary != NO_ID ||
            !pattern_matches_function(pattern, function->name,
                                      scan_module(scan, function->module)->name))
            continue;
        function->boundary = scan->boundaries->len;
        g_array_append_val(scan->boundaries, ((ScanBoundary){function->name, role, GROUP_LOCK}));
    }
}

bool own_lock_calls_mark(Scan *scan, const GPtrArray *lock_functions, GError **error)
{
    const uint32_t first = scan->boundaries->len;
    for (guint i = 0; i < lock_functions->len; i++) {
        const LockFunction *function = lock_functions->pdata[i];
        g_autoptr(Pattern) pattern = pattern_parse_for_functions(function->pattern, error);
        if (!pattern)
            return false;
        mark_functions(scan, pattern, function->role);
    }
    FOR_EACH(ScanCall, call, scan->calls) {
        const ScanTargets targets = scan_targets(scan, call);
        const uint32_t boundary = call->kind == SCAN_CALL_DIRECT && targets.count == 1
                                      ? scan_function(scan, targets.ids[0])->boundary
                                      : NO_ID;
        if (boundary != NO_ID && boundary >= first)
            call->boundary = boundary;
    }
    return true;
}

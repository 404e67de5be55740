#include "collector/symbols/call_sites.h"

#include "collector/symbols/code_scan.h"
#include "collector/symbols/sorted.h"

struct CallSites {
    Binary *binary;
    GHashTable *scans; /* CodeScan, by the function's start */
};

CallSites *call_sites_new(Binary *binary)
{
    CallSites *sites = g_new(CallSites, 1);
    *sites = (CallSites){binary,
                         g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)code_scan_free)};
    return sites;
}

void call_sites_free(CallSites *sites)
{
    g_hash_table_unref(sites->scans);
    g_free(sites);
}

/* Machine code cannot be read backwards, so a function is decoded from its start, as far as its
 * sites have needed. */
static const ControlTransfer *transfer_before(CallSites *sites, uint64_t function, uint64_t next)
{
    CodeScan *scan = g_hash_table_lookup(sites->scans, GSIZE_TO_POINTER(function));
    if (!scan) {
        scan = code_scan_read(NULL, function, function, 0);
        g_hash_table_insert(sites->scans, GSIZE_TO_POINTER(function), scan);
    }
    g_autoptr(CodeScan) more =
        code_scan_read(binary_image(sites->binary), scan->end, next, SCAN_WHOLE);
    g_array_append_vals(scan->transfers, more->transfers->data, more->transfers->len);
    scan->end = more->end;
    return sorted_find(scan->transfers, next);
}

CallTarget call_sites_target(CallSites *sites, const CodePlace *place)
{
    const ControlTransfer *call = transfer_before(sites, place->function_start, place->address + 1);
    if (!call || !call->is_call || (!call->address && !call->slot))
        return (CallTarget){0};
    const Functions *functions = binary_functions(sites->binary);
    if (call->address && !functions_is_stub(functions, call->address)) {
        /* Without section headers, a stub looks like a function that only jumps. */
        bool is_function = functions_is_start(functions, call->address) &&
                           (!call->slot || functions_at(functions, call->address));
        return (CallTarget){.address = is_function ? call->address : 0};
    }
    const Pointer *slot = linkage_pointer_at(binary_linkage(sites->binary), call->slot);
    return (CallTarget){.symbol = slot && slot->in_got ? slot->symbol : NULL};
}

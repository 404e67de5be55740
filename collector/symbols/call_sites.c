#include "collector/symbols/call_sites.h"

#include "collector/symbols/outline.h"
#include "collector/symbols/sorted.h"

/* Machine code cannot be read backwards, so a function is decoded from its start, as far as its
 * sites have needed. */
typedef struct {
    uint64_t end;
    GArray *transfers;
} Decoded;

struct CallSites {
    Survey *survey;
    GHashTable *decoded; /* by the function's start */
};

static void decoded_free(void *data)
{
    g_array_unref(((Decoded *)data)->transfers);
    g_free(data);
}

CallSites *call_sites_new(Survey *survey)
{
    CallSites *sites = g_new(CallSites, 1);
    *sites = (CallSites){survey, g_hash_table_new_full(NULL, NULL, NULL, decoded_free)};
    return sites;
}

void call_sites_free(CallSites *sites)
{
    g_hash_table_unref(sites->decoded);
    g_free(sites);
}

static const Transfer *transfer_before(CallSites *sites, uint64_t function, uint64_t next)
{
    Decoded *decoded = g_hash_table_lookup(sites->decoded, GSIZE_TO_POINTER(function));
    if (!decoded) {
        decoded = g_new(Decoded, 1);
        *decoded = (Decoded){function, g_array_new(FALSE, FALSE, sizeof(Transfer))};
        g_hash_table_insert(sites->decoded, GSIZE_TO_POINTER(function), decoded);
    }
    g_autoptr(Outline) more =
        outline_read(survey_image(sites->survey), decoded->end, next, OUTLINE_WHOLE);
    g_array_append_vals(decoded->transfers, more->transfers->data, more->transfers->len);
    decoded->end = more->end;
    return sorted_find(decoded->transfers, next);
}

CallTarget call_sites_target(CallSites *sites, const CodePlace *place)
{
    const Transfer *call = transfer_before(sites, place->function_start, place->address + 1);
    if (!call || !call->is_call || (!call->address && !call->slot))
        return (CallTarget){0};
    const Functions *functions = survey_functions(sites->survey);
    if (call->address && !functions_is_stub(functions, call->address)) {
        /* Without section headers, a stub looks like a function that only jumps. */
        bool is_function = functions_is_start(functions, call->address) &&
                           (!call->slot || functions_at(functions, call->address));
        return (CallTarget){.address = is_function ? call->address : 0};
    }
    const Pointer *slot = linkage_pointer_at(survey_linkage(sites->survey), call->slot);
    return (CallTarget){.symbol = slot && slot->in_got ? slot->symbol : NULL};
}

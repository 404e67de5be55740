#include "graphsh/reach/seen_calls.h"

#include "common/order.h"
#include "graphsh/import/scans.h"

typedef struct {
    const Scan *scan;
    SeenCalls seen;
    GArray *by_address;  /* ScanCallId; sorted when first needed */
    GHashTable *numbers; /* of edges, from 1, by their place and callee */
    uint32_t *visits;    /* by function: the edge for which it was last looked at */
} Placer;

typedef struct {
    const Trace *trace;
    uint32_t *modules;                /* the scan's */
    const TraceBoundary **boundaries; /* by FunctionId */
    guint first_frame;
} PlacedTrace;

static int compare_place(const Scan *scan, ScanCallId id, uint32_t module, uint64_t address)
{
    const ScanCall *call = scan_call(scan, id);
    return COMPARE(scan_function(scan, call->caller)->module, module)
               ?: COMPARE(call->address + call->size - 1, address);
}

static int compare_calls(const void *left, const void *right, void *scan)
{
    const ScanCall *call = scan_call(scan, *(const ScanCallId *)right);
    return compare_place(scan, *(const ScanCallId *)left, scan_function(scan, call->caller)->module,
                         call->address + call->size - 1);
}

/* A trace may take a cold part for a function of its own. */
static ScanCallId find_call(Placer *placer, ScanFunctionId caller, uint32_t module,
                            uint64_t address)
{
    const Scan *scan = placer->scan;
    const ScanCallId own = caller == NO_ID ? NO_ID : scan_find_call(scan, caller, address);
    if (own != NO_ID)
        return own;
    if (placer->by_address->len == 0) {
        for (ScanCallId id = 0; id < scan->calls->len; id++)
            g_array_append_val(placer->by_address, id);
        g_array_sort_with_data(placer->by_address, compare_calls, (Scan *)scan);
    }
    const ScanCallId *ids = (const ScanCallId *)placer->by_address->data;
    const uint32_t count = placer->by_address->len;
    const uint32_t at = BISECT(i, 0, count, compare_place(scan, ids[i], module, address) < 0);
    return at < count && compare_place(scan, ids[at], module, address) == 0 ? ids[at] : NO_ID;
}

static bool is_named(const Scan *scan, uint32_t boundary, const SeenEdge *edge)
{
    return boundary != NO_ID && g_str_equal(scan_boundary(scan, boundary)->name, edge->callee_name);
}

/* Follows the edge's call, and the tail calls of all that it may lead to. */
static void find_fit(Placer *placer, SeenEdge *edge)
{
    const Scan *scan = placer->scan;
    g_autoptr(GArray) calls = g_array_append_val(ARRAY_OF(ScanCallId), edge->call);
    uint32_t sites = 0;
    for (guint i = 0; i < calls->len; i++) {
        const ScanCall *call = scan_call(scan, g_array_index(calls, ScanCallId, i));
        if (scan_call_is_unresolved(call))
            edge->fit = MIN(edge->fit, EDGE_AT_UNRESOLVED);
        if (edge->boundary && is_named(scan, call->boundary, edge)) {
            edge->fit = EDGE_IN_SCAN;
            edge->site = sites++ ? edge->call : g_array_index(calls, ScanCallId, i);
            continue;
        }
        const ScanTargets targets = scan_targets(scan, call);
        for (uint32_t j = 0; j < targets.count; j++) {
            const ScanFunction *target = scan_function(scan, targets.ids[j]);
            if (targets.ids[j] == edge->callee || is_named(scan, target->boundary, edge))
                edge->fit = EDGE_IN_SCAN;
            if (placer->visits[targets.ids[j]] == placer->seen.edges->len)
                continue;
            placer->visits[targets.ids[j]] = placer->seen.edges->len;
            for (ScanCallId id = target->first_call; id - target->first_call < target->call_count;
                 id++)
                if (scan_call(scan, id)->is_tail)
                    g_array_append_val(calls, id);
        }
    }
}

static uint32_t add_edge(Placer *placer, SeenEdge edge, uint32_t module)
{
    char *key = g_strdup_printf("%u %" G_GUINT64_FORMAT " %u %s", module, edge.address, edge.callee,
                                edge.callee_name);
    const uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(placer->numbers, key));
    if (known) {
        g_free(key);
        return known - 1;
    }
    edge.site = edge.call = find_call(placer, edge.caller, module, edge.address);
    edge.fit = EDGE_MISSED;
    if (edge.call != NO_ID) {
        edge.caller = scan_call(placer->scan, edge.call)->caller;
        find_fit(placer, &edge);
    }
    g_array_append_val(placer->seen.edges, edge);
    g_hash_table_insert(placer->numbers, key, GUINT_TO_POINTER(placer->seen.edges->len));
    return placer->seen.edges->len - 1;
}

static uint32_t module_of(const PlacedTrace *placed, const TraceFunction *function)
{
    return function->module == NO_ID ? NO_ID : placed->modules[function->module];
}

static ScanFunctionId function_of(const Placer *placer, const PlacedTrace *placed,
                                  const TraceFunction *function)
{
    const uint32_t module = module_of(placed, function);
    return module == NO_ID ? NO_ID : scan_find_function(placer->scan, module, function->address);
}

/* A frame that was left by a tail call has no place of its own for that. */
static uint32_t edge_to(Placer *placer, const PlacedTrace *placed, const TraceFrame *frame,
                        ScanFunctionId callee)
{
    const Trace *trace = placed->trace;
    const TraceFrame *entered = frame;
    if (frame->parent != NO_ID && trace_frame(trace, frame->parent)->flags & FRAME_RECOVERED)
        entered = trace_frame(trace, frame->parent);
    const TraceFunction *function = trace_function(trace, frame->function);
    const bool is_mark =
        function->source == NAMED_BY_HEDDLE && !placed->boundaries[frame->function];
    if (entered->parent == NO_ID || !entered->call_address || is_mark)
        return NO_ID;
    const TraceFrame *outer = trace_frame(trace, entered->parent);
    while (outer->flags & FRAME_INLINED && outer->parent != NO_ID)
        outer = trace_frame(trace, outer->parent);
    const TraceFunction *caller = trace_function(trace, outer->function);
    if (module_of(placed, caller) == NO_ID || caller->source == NAMED_BY_HEDDLE)
        return NO_ID;
    return add_edge(placer,
                    (SeenEdge){.caller = function_of(placer, placed, caller),
                               .callee = callee,
                               .caller_name = caller->name,
                               .callee_name = function->name,
                               .address = entered->call_address,
                               .boundary = placed->boundaries[frame->function]},
                    module_of(placed, caller));
}

static void place_trace(Placer *placer, const Trace *trace)
{
    const TraceSummary *summary = trace_summary(trace);
    g_autofree uint32_t *modules = no_ids_new(summary->modules);
    g_autofree const TraceBoundary **boundaries =
        g_new0(const TraceBoundary *, summary->functions + 1);
    const PlacedTrace placed = {trace, modules, boundaries, placer->seen.frames->len};
    for (ModuleId id = 0; id < summary->modules; id++)
        modules[id] = scans_find_module(placer->scan, trace_module(trace, id));
    for (BoundaryId id = summary->boundaries; id-- > 0;) {
        const TraceBoundary *boundary = trace_boundary(trace, id);
        if (boundary->function != NO_ID && boundary->role != ROLE_FUNCTION)
            boundaries[boundary->function] = boundary;
    }
    for (FrameId id = 0; id < summary->frames; id++) {
        const TraceFrame *frame = trace_frame(trace, id);
        SeenFrame seen = {frame->parent == NO_ID ? NO_ID : placed.first_frame + frame->parent,
                          NO_ID, NO_ID};
        if (!(frame->flags & FRAME_INLINED)) {
            seen.function = function_of(placer, &placed, trace_function(trace, frame->function));
            seen.edge = edge_to(placer, &placed, frame, seen.function);
        }
        g_array_append_val(placer->seen.frames, seen);
    }
}

SeenCalls seen_calls_find(const Scan *scan, const CallTree *tree)
{
    g_autoptr(GArray) by_address = ARRAY_OF(ScanCallId);
    g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree uint32_t *visits = no_ids_new(scan->functions->len);
    Placer placer = {scan, {ARRAY_OF(SeenEdge), ARRAY_OF(SeenFrame)}, by_address, numbers, visits};
    for (uint32_t i = 0; i < tree_trace_count(tree); i++)
        place_trace(&placer, tree_trace(tree, i));
    return placer.seen;
}

void seen_calls_clear(SeenCalls *seen)
{
    g_array_unref(seen->edges);
    g_array_unref(seen->frames);
}

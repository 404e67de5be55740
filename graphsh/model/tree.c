#include "graphsh/model/tree.h"

#include "common/order.h"
#include "graphsh/model/names.h"
#include "trace/reader.h"
#include "trace/scan.h"

static void close_trace(void *trace)
{
    trace_close(trace);
}

CallTree *tree_new(void)
{
    CallTree *tree = g_new0(CallTree, 1);
    tree->function_table = ARRAY_OF(TreeFunction);
    tree->columns.site_table = ARRAY_OF(TreeSite);
    tree->thread_table = ARRAY_OF(TreeThread);
    tree->mark_table = ARRAY_OF(TreeMark);
    tree->strings = g_string_chunk_new(4096);
    tree->traces = g_ptr_array_new_with_free_func(close_trace);
    tree->timed_samples = ARRAY_OF(TimedSample);
    tree->first_samples = ARRAY_OF(TimedSample);
    tree->lock_evidence = lock_evidence_new();
    tree->earlier_bounds = g_hash_table_new(NULL, NULL);
    tree->indexes = memo_new();
    return tree;
}

void tree_free(CallTree *tree)
{
    if (!tree)
        return;
    memo_free(tree->indexes);
    g_free(tree->columns.parents);
    g_free(tree->columns.sites);
    g_free(tree->columns.threads_low);
    g_free(tree->columns.threads_high);
    g_free(tree->columns.calls);
    g_free(tree->columns.weights);
    g_array_unref(tree->function_table);
    g_array_unref(tree->columns.site_table);
    g_array_unref(tree->thread_table);
    g_array_unref(tree->mark_table);
    g_string_chunk_free(tree->strings);
    g_ptr_array_unref(tree->traces);
    g_array_unref(tree->timed_samples);
    g_array_unref(tree->first_samples);
    g_clear_pointer(&tree->scan, scan_free);
    lock_evidence_free(tree->lock_evidence);
    g_hash_table_unref(tree->earlier_bounds);
    g_free(tree);
}

void tree_take_scan(CallTree *tree, struct Scan *scan)
{
    tree->scan = scan;
}

const void *tree_index(const CallTree *tree, const TreeIndex *index)
{
    return memo_claim(tree->indexes, index)
               ?: memo_put(tree->indexes, index, index->build(tree), g_free);
}

const SampleUnit *tree_sample_unit(const CallTree *tree)
{
    return tree->columns.weights ? &tree->unit : NULL;
}

uint32_t tree_trace_count(const CallTree *tree)
{
    return tree->traces->len;
}

const Trace *tree_trace(const CallTree *tree, uint32_t index)
{
    return tree->traces->pdata[index];
}

char *tree_address_name(const TreeFunction *function)
{
    return function_is_inferred(function) && function->address
               ? g_strdup_printf("%s::fn_%" G_GINT64_MODIFIER "x", function->module,
                                 function->address)
               : NULL;
}

void tree_rename(CallTree *tree, TreeFunctionId id, const char *name)
{
    TreeFunction *function = &g_array_index(tree->function_table, TreeFunction, id);
    g_autofree char *brief = name_shorten(name);
    function->name = g_string_chunk_insert_const(tree->strings, name);
    function->brief = g_str_equal(brief, name) ? function->name
                                               : g_string_chunk_insert_const(tree->strings, brief);
}

bool tree_has_own_locks(const CallTree *tree)
{
    for (uint32_t i = 0; i < tree_trace_count(tree); i++)
        for (BoundaryId id = 0; id < trace_summary(tree_trace(tree, i))->boundaries; id++)
            if (trace_boundary(tree_trace(tree, i), id)->flags & BOUNDARY_OWN_LOCK)
                return true;
    return false;
}

bool tree_is_inner_lock(const CallTree *tree, uint64_t address)
{
    return lock_evidence_is_inner_lock(tree->lock_evidence, address);
}

void tree_mark_waited(CallTree *tree, InvocationId id)
{
    lock_evidence_add_wait(tree->lock_evidence, tree_thread(tree, tree_thread_of(tree, id))->trace,
                           tree_call_of(tree, id));
}

const TreeMark *tree_mark(const CallTree *tree, uint32_t index)
{
    return &g_array_index(tree->mark_table, TreeMark, index);
}

/* What the tree knows better than the trace, of own locks and of calls whose return was not seen.
 */
static TraceCall amended_call(const CallTree *tree, const TreeThread *thread, InvocationId id)
{
    TraceCall call = trace_call(thread->trace, tree_call_of(tree, id));
    if (trace_boundary(thread->trace, call.boundary)->flags & BOUNDARY_OWN_LOCK)
        lock_evidence_apply(tree->lock_evidence, thread->trace, tree_call_of(tree, id), &call);
    if (call.flags & CALL_BOUNDED)
        call.end_ns =
            GPOINTER_TO_SIZE(g_hash_table_lookup(tree->earlier_bounds, GUINT_TO_POINTER(id)))
                ?: call.end_ns;
    return call;
}

static inline bool needs_amending(const TreeThread *thread, const TraceCall *call)
{
    return call->flags & CALL_BOUNDED ||
           thread->whole_calls.boundaries[call->boundary].flags & BOUNDARY_OWN_LOCK;
}

static inline TreeCall placed_call(const TreeThread *thread, TraceCall call)
{
    const TraceBoundary *boundary = &thread->whole_calls.boundaries[call.boundary];
    return (TreeCall){.role = boundary->role,
                      .flags = call.flags,
                      .boundary_flags = boundary->flags,
                      .frame = call.frame,
                      .start_ns = thread->origin_ns + call.start_ns,
                      .end_ns = thread->origin_ns + call.end_ns,
                      .object = call.object,
                      .argument = call.argument,
                      .output = call.output,
                      .result = call.result,
                      .messages = call.messages};
}

TreeCall tree_call(const CallTree *tree, InvocationId id)
{
    if (tree_call_of(tree, id) == NO_ID)
        return (TreeCall){0};
    const TreeThread *thread = tree_thread(tree, tree_thread_of(tree, id));
    const TraceCall call = whole_calls_decode(&thread->whole_calls, tree_call_of(tree, id));
    return needs_amending(thread, &call) ? placed_call(thread, amended_call(tree, thread, id))
                                         : placed_call(thread, call);
}

uint64_t tree_end_ns(const CallTree *tree, InvocationId id)
{
    if (tree_call_of(tree, id) == NO_ID)
        return 0;
    const TreeThread *thread = tree_thread(tree, tree_thread_of(tree, id));
    const TraceCall call = whole_calls_decode(&thread->whole_calls, tree_call_of(tree, id));
    return thread->origin_ns +
           (needs_amending(thread, &call) ? amended_call(tree, thread, id).end_ns : call.end_ns);
}

const GArray *tree_timed_samples(const CallTree *tree)
{
    return tree->timed_samples;
}

static int compare_first_samples(const void *left, const void *right)
{
    const TimedSample *a = left, *b = right;
    return COMPARE(a->innermost, b->innermost);
}

uint64_t tree_first_sample_ns(const CallTree *tree, InvocationId id)
{
    guint index = 0;
    if (!g_array_binary_search(tree->first_samples, &(TimedSample){.innermost = id},
                               compare_first_samples, &index))
        return 0;
    return tree_thread(tree, tree_thread_of(tree, id))->origin_ns +
           g_array_index(tree->first_samples, TimedSample, index).time_ns;
}

/* Writes it just before `end`, and returns where it begins. */
static char *put_number_before(char *end, uint32_t number)
{
    do
        *--end = (char)('0' + number % 10);
    while (number /= 10);
    return end;
}

void tree_append_numbers(const CallTree *tree, InvocationId id, GString *text)
{
    char room[sizeof "'t4294967295-4294967295"];
    char *const end = room + sizeof room, *start = put_number_before(end, id);
    *--start = '-';
    start = put_number_before(start, tree_thread(tree, tree_thread_of(tree, id))->number);
    *--start = 't';
    *--start = '\'';
    g_string_append_len(text, start, end - start);
}

static void append_label(const CallTree *tree, InvocationId id, const char *name, GString *text)
{
    tree_append_numbers(tree, id, g_string_append(text, name));
}

void tree_append_label(const CallTree *tree, InvocationId id, GString *text)
{
    append_label(tree, id, tree_function(tree, tree_function_of(tree, id))->name, text);
}

void tree_append_brief_label(const CallTree *tree, InvocationId id, GString *text)
{
    append_label(tree, id, tree_function(tree, tree_function_of(tree, id))->brief, text);
}

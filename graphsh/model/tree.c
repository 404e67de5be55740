#include "graphsh/model/names.h"
#include "graphsh/model/tree_layout.h"

static void close_trace(void *trace)
{
    trace_close(trace);
}

CallTree *tree_new(void)
{
    CallTree *tree = g_new0(CallTree, 1);
    tree->function_table = g_array_new(false, false, sizeof(TreeFunction));
    tree->site_table = g_array_new(false, false, sizeof(TreeSite));
    tree->thread_table = g_array_new(false, false, sizeof(TreeThread));
    tree->mark_table = g_array_new(false, false, sizeof(TreeMark));
    tree->strings = g_string_chunk_new(4096);
    tree->traces = g_ptr_array_new_with_free_func(close_trace);
    tree->sightings = g_array_new(false, false, sizeof(Sighting));
    return tree;
}

void tree_free(CallTree *tree)
{
    if (!tree)
        return;
    g_free(tree->parents);
    g_free(tree->sites);
    g_free(tree->threads);
    g_free(tree->calls);
    g_free(tree->weights);
    g_array_unref(tree->function_table);
    g_array_unref(tree->site_table);
    g_array_unref(tree->thread_table);
    g_array_unref(tree->mark_table);
    g_string_chunk_free(tree->strings);
    g_ptr_array_unref(tree->traces);
    g_array_unref(tree->sightings);
    g_free(tree);
}

const TreeSummary *tree_summary(const CallTree *tree)
{
    return &tree->summary;
}

const SampleUnit *tree_sample_unit(const CallTree *tree)
{
    return tree->weights ? &tree->unit : NULL;
}

const TreeFunction *tree_function(const CallTree *tree, TreeFunctionId id)
{
    return &g_array_index(tree->function_table, TreeFunction, id);
}

void tree_rename(CallTree *tree, TreeFunctionId id, const char *name)
{
    TreeFunction *function = &g_array_index(tree->function_table, TreeFunction, id);
    g_autofree char *brief = name_shorten(name);
    function->name = g_string_chunk_insert_const(tree->strings, name);
    function->brief = g_string_chunk_insert_const(tree->strings, brief);
}

const TreeSite *tree_site(const CallTree *tree, TreeSiteId id)
{
    return &g_array_index(tree->site_table, TreeSite, id);
}

const TreeThread *tree_thread(const CallTree *tree, TreeThreadId id)
{
    return &g_array_index(tree->thread_table, TreeThread, id);
}

const TreeMark *tree_mark(const CallTree *tree, uint32_t index)
{
    return &g_array_index(tree->mark_table, TreeMark, index);
}

InvocationId tree_parent_of(const CallTree *tree, InvocationId id)
{
    return tree->parents[id];
}

TreeFunctionId tree_function_of(const CallTree *tree, InvocationId id)
{
    return tree_site(tree, tree_site_of(tree, id))->function;
}

TreeSiteId tree_site_of(const CallTree *tree, InvocationId id)
{
    return tree->sites[id] & ~(SITE_BOUNDARY_BIT | SITE_SAMPLED_BIT);
}

TreeThreadId tree_thread_of(const CallTree *tree, InvocationId id)
{
    return tree->threads[id];
}

CallId tree_call_of(const CallTree *tree, InvocationId id)
{
    return tree->calls[id];
}

TreeCall tree_call(const CallTree *tree, InvocationId id)
{
    if (tree->calls[id] == NO_ID)
        return (TreeCall){0};
    const TreeThread *thread = tree_thread(tree, tree->threads[id]);
    TraceCall call = trace_call(thread->trace, tree->calls[id]);
    const TraceBoundary *boundary = trace_boundary(thread->trace, call.boundary);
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

Role tree_role_of(const CallTree *tree, InvocationId id)
{
    return tree->calls[id] == NO_ID
               ? ROLE_OTHER
               : trace_call_role(tree_thread(tree, tree->threads[id])->trace, tree->calls[id]);
}

bool tree_is_timed(const CallTree *tree, InvocationId id)
{
    return tree->calls[id] != NO_ID &&
           trace_call_is_timed(tree_thread(tree, tree->threads[id])->trace, tree->calls[id]);
}

bool tree_is_boundary(const CallTree *tree, InvocationId id)
{
    return (tree->sites[id] & SITE_BOUNDARY_BIT) != 0;
}

static int compare_sightings(const void *left, const void *right)
{
    const Sighting *a = left, *b = right;
    return (a->innermost > b->innermost) - (a->innermost < b->innermost);
}

uint64_t tree_first_sample_ns(const CallTree *tree, InvocationId id)
{
    guint index = 0;
    if (!g_array_binary_search(tree->sightings, &(Sighting){.innermost = id}, compare_sightings,
                               &index))
        return 0;
    return tree_thread(tree, tree_thread_of(tree, id))->origin_ns +
           g_array_index(tree->sightings, Sighting, index).time_ns;
}

bool tree_is_sampled(const CallTree *tree, InvocationId id)
{
    return (tree->sites[id] & SITE_SAMPLED_BIT) != 0;
}

uint64_t tree_weight_of(const CallTree *tree, InvocationId id)
{
    return tree->weights ? tree->weights[id] : 0;
}

static void append_label(const CallTree *tree, InvocationId id, const char *name, GString *text)
{
    char suffix[sizeof "'t4294967295-4294967295"];
    g_snprintf(suffix, sizeof suffix, "'t%u-%u", tree_thread(tree, tree->threads[id])->number, id);
    g_string_append(text, name);
    g_string_append(text, suffix);
}

void tree_append_label(const CallTree *tree, InvocationId id, GString *text)
{
    append_label(tree, id, tree_function(tree, tree_function_of(tree, id))->name, text);
}

void tree_append_brief_label(const CallTree *tree, InvocationId id, GString *text)
{
    append_label(tree, id, tree_function(tree, tree_function_of(tree, id))->brief, text);
}

#include "graphsh/completeness/recorded.h"

#include "graphsh/model/bitset.h"
#include "graphsh/model/instant_locks.h"

#include <inttypes.h>

uint32_t recorded_groups(const CallTree *tree)
{
    uint32_t groups = 0;
    for (uint32_t i = 0; i < tree_trace_count(tree); i++)
        groups |= trace_host(tree_trace(tree, i))->groups;
    return groups;
}

char *recorded_name_groups(uint32_t groups, const char *separator)
{
    GString *text = g_string_new(NULL);
    for (uint32_t bit = 0; GROUP_NAMES[bit]; bit++)
        if (groups >> bit & 1)
            g_string_append_printf(text, "%s%s", text->len ? separator : "", GROUP_NAMES[bit]);
    return g_string_free(text, false);
}

bool recorded_has_cpu_samples(const CallTree *tree)
{
    const SampleUnit *unit = tree_sample_unit(tree);
    return unit && g_str_equal(unit->kind, SAMPLE_UNIT_CPU.kind) &&
           g_str_equal(unit->unit, SAMPLE_UNIT_CPU.unit);
}

bool recorded_was_sampled(const Trace *trace)
{
    return trace_sampling(trace)->period_ns > 0;
}

Bitset *recorded_functions(const CallTree *tree)
{
    Bitset *functions = bitset_new(tree_summary(tree)->functions);
    for (InvocationId id = 0; id < tree_summary(tree)->invocations; id++)
        if (tree_is_boundary(tree, id))
            bitset_add(functions, tree_function_of(tree, id));
    return functions;
}

static void add_boundaries(GArray *calls, const Trace *trace)
{
    for (BoundaryId id = 0; id < trace_summary(trace)->boundaries; id++) {
        const TraceBoundary *boundary = trace_boundary(trace, id);
        if (boundary->function == NO_ID)
            continue;
        const TraceFunction *function = trace_function(trace, boundary->function);
        const Recordable call = {
            function->name,
            function->module == NO_ID ? "" : trace_module(trace, function->module)->name,
            boundary->role, boundary->groups,
            !boundary->groups || boundary->groups & trace_host(trace)->groups};
        g_array_append_val(calls, call);
    }
}

GArray *recorded_list_calls(const CallTree *tree, const Bitset *called)
{
    GArray *calls = ARRAY_OF(Recordable);
    for (uint32_t i = 0; i < tree_trace_count(tree); i++)
        add_boundaries(calls, tree_trace(tree, i));
    if (!called)
        return calls;
    BITSET_FOR_EACH(id, called) {
        const TreeFunction *function = tree_function(tree, id);
        const Recordable call = {function->original, function->module, .is_watched = true};
        g_array_append_val(calls, call);
    }
    return calls;
}

static bool matches_anything(const CallTree *tree, const Pattern *pattern)
{
    g_autoptr(Graph) whole = graph_new_whole(tree);
    g_autoptr(Bitset) matches = pattern_select(pattern, whole, NULL);
    return matches && bitset_next(matches, 0) != NO_ID;
}

void recorded_doubt_pattern(Graph *graph, const Pattern *pattern, const char *text)
{
    g_autoptr(GArray) calls = recorded_list_calls(graph->tree, NULL);
    bool is_watched = false;
    uint32_t groups = 0;
    for (guint i = 0; i < calls->len; i++) {
        const Recordable *call = &g_array_index(calls, Recordable, i);
        if (!pattern_matches_function(pattern, call->name, call->module))
            continue;
        is_watched |= call->is_watched;
        groups |= call->groups;
    }
    /* The thread that it names may not exist. */
    if (is_watched && !pattern->thread && !pattern->sequence)
        return;
    if (groups && !is_watched)
        graph->unwatched |= groups;
    else if (!graph->unmatched && !matches_anything(graph->tree, pattern))
        graph->unmatched = g_intern_string(text);
}

static char *find_loss(const Trace *trace)
{
    const TraceSummary *summary = trace_summary(trace);
    if (!summary->complete)
        return g_strdup_printf("a trace is incomplete (%s)", summary->damage);
    if (summary->lost > 0)
        return g_strdup_printf("%" PRIu64 " event%s lost in recording", summary->lost,
                               summary->lost == 1 ? " was" : "s were");
    for (uint32_t i = 0; i < summary->notes; i++)
        if (trace_note(trace, i)->kind != NOTE_MARK && trace_note(trace, i)->kind != NOTE_REMARK)
            return g_strdup(trace_note(trace, i)->text);
    return NULL;
}

char *recorded_find_flaw(const CallTree *tree, uint32_t groups)
{
    const uint32_t all = recorded_groups(tree);
    for (uint32_t i = 0; i < tree_trace_count(tree); i++) {
        const uint32_t own = trace_host(tree_trace(tree, i))->groups;
        const uint32_t missed = !groups ? all & ~own : own & groups ? 0 : all & groups;
        g_autofree char *names = recorded_name_groups(missed, " or ");
        char *flaw = missed ? g_strdup_printf("one of the traces did not watch %s", names)
                            : find_loss(tree_trace(tree, i));
        if (flaw)
            return flaw;
    }
    for (TreeThreadId id = 0; groups && all && id < tree_summary(tree)->threads; id++)
        if (!tree_thread(tree, id)->trace)
            return g_strdup("some of the input has only stacks");
    return NULL;
}

char *recorded_find_lost_samples(const CallTree *tree, bool needs_all)
{
    for (uint32_t i = 0; i < tree_trace_count(tree); i++) {
        const TraceSampling *sampling = trace_sampling(tree_trace(tree, i));
        if (sampling->lost > 0 || sampling->throttled > 0)
            return g_strdup("samples were lost in recording");
        if (needs_all && sampling->period_ns == 0)
            return g_strdup("one of the traces was not sampled");
    }
    return NULL;
}

char *recorded_find_silent_trace(const CallTree *tree)
{
    for (uint32_t i = 0; i < tree_trace_count(tree); i++) {
        const TraceSummary *summary = trace_summary(tree_trace(tree, i));
        if (summary->calls == 0 && summary->samples == 0)
            return g_strdup("a trace has no call or sample, so its threads are not known");
    }
    return NULL;
}

static Bitset *find_lock_functions(const CallTree *tree)
{
    Bitset *functions = bitset_new(tree_summary(tree)->functions);
    for (InvocationId id = 0; id < tree_summary(tree)->invocations; id++) {
        const Role role = tree_role_of(tree, id);
        if (role >= ROLE_LOCK && role <= ROLE_COND_BROADCAST)
            bitset_add(functions, tree_function_of(tree, id));
    }
    return functions;
}

static bool is_beneath_any(const CallTree *tree, InvocationId id, const Bitset *functions)
{
    while (id != NO_ID && !bitset_has(functions, tree_function_of(tree, id)))
        id = tree_parent_of(tree, id);
    return id != NO_ID;
}

const char *recorded_find_futex_user(const CallTree *tree)
{
    g_autoptr(Bitset) lock_functions = NULL;
    const Bitset *calls = tree_calls_but_instant_locks(tree);
    BITSET_FOR_EACH(id, calls) {
        const Role role = tree_role_of(tree, id);
        if ((role != ROLE_FUTEX_WAIT && role != ROLE_FUTEX_WAKE) ||
            tree_parent_of(tree, id) == NO_ID)
            continue;
        const char *module =
            tree_function(tree, tree_function_of(tree, tree_parent_of(tree, id)))->module;
        /* The C++ library builds futures and the like on them, but its locks are libc's. */
        if (g_str_equal(module, "libc") || g_str_equal(module, "libstdc++"))
            continue;
        /* A lock function's call that was under way at an attach is seen only by its futex. */
        lock_functions = lock_functions ?: find_lock_functions(tree);
        if (!is_beneath_any(tree, id, lock_functions))
            return *module ? module : "the program";
    }
    return NULL;
}

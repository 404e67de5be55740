#include "graphsh/requests/stints.h"

static void number_places(Stints *stints)
{
    g_autoptr(GHashTable) by_trace = g_hash_table_new(NULL, NULL);
    for (TreeThreadId thread = 0; thread < tree_summary(stints->tree)->threads; thread++) {
        const Trace *trace = tree_thread(stints->tree, thread)->trace;
        if (trace && !g_hash_table_contains(by_trace, trace)) {
            g_hash_table_insert(by_trace, (void *)trace, GUINT_TO_POINTER(stints->places));
            stints->places += trace_summary(trace)->frames;
        }
        stints->first_place[thread] = GPOINTER_TO_UINT(g_hash_table_lookup(by_trace, trace));
    }
}

void stints_init(Stints *stints, const CallTree *tree)
{
    const TreeSummary *summary = tree_summary(tree);
    *stints = (Stints){.tree = tree,
                       .next_call = g_new(InvocationId, summary->invocations),
                       .of_call = g_new(StintId, summary->invocations),
                       .repeats = bitset_new(summary->invocations),
                       .all = g_array_new(false, false, sizeof(Stint)),
                       .first_call = g_new(InvocationId, summary->threads),
                       .first_place = g_new(Place, summary->threads)};
    number_places(stints);
    for (TreeThreadId thread = 0; thread < summary->threads; thread++)
        stints->first_call[thread] = NO_ID;
    for (InvocationId id = summary->invocations; id-- > 0;) {
        InvocationId *next = &stints->first_call[tree_thread_of(tree, id)];
        stints->next_call[id] = *next;
        stints->of_call[id] = NO_ID;
        if (tree_call_of(tree, id) != NO_ID)
            *next = id;
    }
}

void stints_clear(Stints *stints)
{
    g_free(stints->next_call);
    g_free(stints->of_call);
    g_free(stints->repeats);
    g_free(stints->first_call);
    g_free(stints->first_place);
    g_array_unref(stints->all);
}

Stint *stints_holding(const Stints *stints, InvocationId id)
{
    return id == NO_ID || stints->of_call[id] == NO_ID ? NULL
                                                       : stints_get(stints, stints->of_call[id]);
}

Place stints_place_of(const Stints *stints, InvocationId id)
{
    TreeCall call = tree_call(stints->tree, id);
    return stints_place(stints, id, &call);
}

StintId stints_add(Stints *stints, const Stint *stint, StintId former)
{
    if (former != NO_ID && stints_get(stints, former)->first >= stint->first)
        stints_get(stints, former)->first = NO_ID;
    else if (former != NO_ID)
        stints_get(stints, former)->last = stint->first - 1;
    StintId added = g_array_append_vals(stints->all, stint, 1)->len - 1;
    STINT_FOR_EACH(id, stints, stint)
        stints->of_call[id] = added;
    return added;
}

void stints_extend(Stints *stints, StintId id, InvocationId call)
{
    stints_get(stints, id)->last = call;
    stints->of_call[call] = id;
}

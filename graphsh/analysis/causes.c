#include "graphsh/analysis/causes.h"

/* How a thread began. */
typedef struct {
    const Trace *trace;
    CallId creator_call;
    InvocationId creator; /* or NO_ID */
    InvocationId root;    /* the outermost frame of its first whole stack, or NO_ID */
} Birth;

struct Causes {
    const CallTree *tree;
    Birth *births; /* by thread */
};

static guint creator_hash(const void *key)
{
    const Birth *birth = key;
    return g_direct_hash(birth->trace) ^ birth->creator_call;
}

static gboolean creator_equal(const void *left, const void *right)
{
    const Birth *a = left, *b = right;
    return a->trace == b->trace && a->creator_call == b->creator_call;
}

static bool is_whole_root(const CallTree *tree, InvocationId id)
{
    return tree_parent_of(tree, id) == NO_ID &&
           !(tree_site(tree, tree_site_of(tree, id))->flags & FRAME_CUT);
}

Causes *causes_new(const CallTree *tree)
{
    const TreeSummary *summary = tree_summary(tree);
    Birth *births = g_new(Birth, summary->threads);
    g_autoptr(GHashTable) by_creator = g_hash_table_new(creator_hash, creator_equal);
    for (TreeThreadId id = 0; id < summary->threads; id++) {
        const TreeThread *thread = tree_thread(tree, id);
        const Trace *trace = thread->trace;
        CallId call = trace ? trace_thread_creator(trace, thread->trace_thread) : NO_ID;
        births[id] = (Birth){.trace = trace, .creator_call = call, .creator = NO_ID, .root = NO_ID};
        if (call != NO_ID && !g_hash_table_contains(by_creator, &births[id]))
            g_hash_table_add(by_creator, &births[id]);
    }
    for (InvocationId id = 0; id < summary->invocations; id++) {
        Birth *own = &births[tree_thread_of(tree, id)];
        if (own->root == NO_ID && is_whole_root(tree, id))
            own->root = id;
        Birth key = {.trace = own->trace, .creator_call = tree_call_of(tree, id)};
        Birth *begun = key.creator_call == NO_ID ? NULL : g_hash_table_lookup(by_creator, &key);
        if (begun)
            begun->creator = id;
    }
    /* One call may begin several threads: a spawned image, and those that it execs. */
    for (TreeThreadId id = 0; id < summary->threads; id++) {
        const Birth *first = g_hash_table_lookup(by_creator, &births[id]);
        if (first)
            births[id].creator = first->creator;
    }

    Causes *causes = g_new(Causes, 1);
    *causes = (Causes){.tree = tree, .births = births};
    return causes;
}

void causes_free(Causes *causes)
{
    g_free(causes->births);
    g_free(causes);
}

bool causes_are_recorded(const Causes *causes, InvocationId id)
{
    return causes->births[tree_thread_of(causes->tree, id)].trace != NULL;
}

InvocationId causes_find(const Causes *causes, InvocationId effect)
{
    const Birth *birth = &causes->births[tree_thread_of(causes->tree, effect)];
    return birth->root == effect ? birth->creator : NO_ID;
}

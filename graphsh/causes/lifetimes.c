#include "common/id_table.h"
#include "common/order.h"
#include "graphsh/causes/cause_finders.h"

#include <sys/wait.h>

typedef struct {
    InvocationId root;   /* the outermost frame of its first whole stack, or NO_ID */
    InvocationId exit;   /* its pthread_exit, or NO_ID */
    InvocationId last;   /* its last call */
    uint64_t first_ns;   /* when its first began */
    TreeThreadId former; /* the thread that had its pthread_t before, or NO_ID */
    bool seen, joined;
} Lifetime;

typedef struct {
    InvocationId id;
    uint64_t end_ns;
} Awaiter;

typedef struct {
    const CallTree *tree;
    GArray *findings;
    Lifetime *threads;
    GHashTable *creators; /* InvocationId by trace and CallId */
    GArray *awaiters;     /* joins and waits that succeeded */
} Lifetimes;

static InvocationId whole_root_of(const CallTree *tree, InvocationId id)
{
    const InvocationId root = tree_root_of(tree, id);
    return tree_site(tree, tree_site_of(tree, root))->flags & FRAME_CUT ? NO_ID : root;
}

static bool saw_an_end(const TreeCall *call)
{
    const int status = (int)call->output;
    if (call->role == ROLE_WAIT_CHILD)
        return call->result > 0 && !WIFSTOPPED(status) && !WIFCONTINUED(status);
    return (call->flags & CALL_RETURNED) && call->result == 0;
}

/* For the threads whose first stack is cut short. */
static void find_later_roots(const Lifetimes *lifetimes)
{
    const CallTree *tree = lifetimes->tree;
    BitsetWalk calls = bitset_walk(tree_recorded_calls(tree));
    for (InvocationId id; bitset_walk_next(&calls, &id);) {
        Lifetime *own = &lifetimes->threads[tree_thread_of(tree, id)];
        if (own->root == NO_ID)
            own->root = whole_root_of(tree, id);
    }
}

static void find_spans(const Lifetimes *lifetimes)
{
    const CallTree *tree = lifetimes->tree;
    const CallExtent *extents = tree_call_extents(tree);
    bool lacks_roots = false;
    for (TreeThreadId id = 0; id < tree_summary(tree)->threads; id++) {
        if (extents[id].count == 0)
            continue;
        lifetimes->threads[id] = (Lifetime){.root = whole_root_of(tree, extents[id].first),
                                            .exit = NO_ID,
                                            .last = extents[id].last,
                                            .first_ns = tree_start_ns(tree, extents[id].first),
                                            .seen = true};
        lacks_roots |= lifetimes->threads[id].root == NO_ID;
    }
    if (lacks_roots)
        find_later_roots(lifetimes);
}

static void see_call(const Lifetimes *lifetimes, InvocationId id)
{
    const CallTree *tree = lifetimes->tree;
    const Role role = tree_role_of(tree, id);
    if (role == ROLE_THREAD_EXIT) {
        lifetimes->threads[tree_thread_of(tree, id)].exit = id;
    } else if (role == ROLE_THREAD_CREATE || (role >= ROLE_FORK && role <= ROLE_SPAWN)) {
        id_table_set(lifetimes->creators,
                     (uintptr_t)tree_thread(tree, tree_thread_of(tree, id))->trace,
                     tree_call_of(tree, id), id);
    } else if (role == ROLE_WAIT_CHILD || role == ROLE_THREAD_JOIN) {
        const TreeCall call = tree_call(tree, id);
        if (saw_an_end(&call))
            g_array_append_vals(lifetimes->awaiters, &(Awaiter){id, call.end_ns}, 1);
    }
}

static InvocationId creator_of(const Lifetimes *lifetimes, TreeThreadId id)
{
    const TreeThread *thread = tree_thread(lifetimes->tree, id);
    return id_table_get(lifetimes->creators, (uintptr_t)thread->trace,
                        trace_thread_creator(thread->trace, thread->trace_thread));
}

static void link_beginnings(const Lifetimes *lifetimes)
{
    const CallTree *tree = lifetimes->tree;
    for (TreeThreadId id = 0; id < tree_summary(tree)->threads; id++) {
        const Lifetime *own = &lifetimes->threads[id];
        const InvocationId creator = own->seen ? creator_of(lifetimes, id) : NO_ID;
        if (creator == NO_ID || own->root == NO_ID)
            continue;
        const bool is_thread = tree_role_of(tree, creator) == ROLE_THREAD_CREATE;
        findings_add(lifetimes->findings, own->root, creator, is_thread ? CAUSE_CREATE : CAUSE_FORK,
                     DOUBT_NONE);
    }
}

/* Handles and pids are reused, so each maps to the latest thread with it. */
typedef struct {
    GHashTable *by_handle; /* by process image and pthread_t */
    GHashTable *by_pid;    /* main threads, by trace and pid */
} ThreadIndex;

static uint64_t image_key(const TreeThread *thread)
{
    const ProcessId process = trace_thread(thread->trace, thread->trace_thread)->process;
    return (uintptr_t)trace_process(thread->trace, process);
}

static void name_thread(const Lifetimes *lifetimes, const ThreadIndex *names, TreeThreadId id)
{
    const TreeThread *thread = tree_thread(lifetimes->tree, id);
    const uint64_t handle = trace_thread(thread->trace, thread->trace_thread)->handle;
    lifetimes->threads[id].former = id_table_get(names->by_handle, image_key(thread), handle);
    id_table_set(names->by_handle, image_key(thread), handle, id);
    if (thread->tid == thread->pid)
        id_table_set(names->by_pid, (uintptr_t)thread->trace, thread->pid, id);
}

/* A join frees the pthread_t before it returns, so a newer thread may have it by then. */
static TreeThreadId find_joined(const Lifetimes *lifetimes, const ThreadIndex *names,
                                const TreeThread *joiner, const TreeCall *join)
{
    const TreeThreadId id = id_table_get(names->by_handle, image_key(joiner), join->object);
    if (id == NO_ID)
        return NO_ID;
    const Lifetime *latest = &lifetimes->threads[id];
    const InvocationId creator = creator_of(lifetimes, id);
    const bool is_newer =
        tree_start_ns(lifetimes->tree, latest->last) > join->end_ns ||
        (creator != NO_ID && tree_start_ns(lifetimes->tree, creator) > join->start_ns);
    return is_newer ? latest->former : id;
}

static void link_end(const Lifetimes *lifetimes, const ThreadIndex *names, InvocationId id)
{
    const TreeCall call = tree_call(lifetimes->tree, id);
    const TreeThreadId own = tree_thread_of(lifetimes->tree, id);
    const TreeThread *thread = tree_thread(lifetimes->tree, own);
    const bool is_join = call.role == ROLE_THREAD_JOIN;
    const TreeThreadId ended =
        is_join ? find_joined(lifetimes, names, thread, &call)
                : id_table_get(names->by_pid, (uintptr_t)thread->trace, (uint64_t)call.result);
    if (ended == NO_ID || ended == own)
        return;
    Lifetime *lifetime = &lifetimes->threads[ended];
    const InvocationId cause = is_join && lifetime->exit != NO_ID ? lifetime->exit : lifetime->root;
    if (lifetime->joined || tree_start_ns(lifetimes->tree, lifetime->last) > call.end_ns ||
        cause == NO_ID)
        return;
    lifetime->joined = true;
    findings_add(lifetimes->findings, id, cause, CAUSE_EXIT, DOUBT_NONE);
}

static int compare_awaiters(const void *left, const void *right)
{
    const Awaiter *a = left, *b = right;
    return COMPARE(a->end_ns, b->end_ns);
}

static void link_ends(const Lifetimes *lifetimes)
{
    g_autoptr(GHashTable) by_handle = id_table_new();
    g_autoptr(GHashTable) by_pid = id_table_new();
    const ThreadIndex names = {by_handle, by_pid};
    g_array_sort(lifetimes->awaiters, compare_awaiters);
    const uint32_t threads = tree_summary(lifetimes->tree)->threads;
    for (uint32_t i = 0, next = 0; i < lifetimes->awaiters->len; i++) {
        const Awaiter *awaiter = &g_array_index(lifetimes->awaiters, Awaiter, i);
        for (; next < threads && lifetimes->threads[next].first_ns <= awaiter->end_ns; next++)
            if (lifetimes->threads[next].seen)
                name_thread(lifetimes, &names, next);
        link_end(lifetimes, &names, awaiter->id);
    }
}

void lifetimes_find(const CallTree *tree, GArray *findings)
{
    g_autofree Lifetime *threads = g_new0(Lifetime, tree_summary(tree)->threads);
    g_autoptr(GHashTable) creators = id_table_new();
    g_autoptr(GArray) awaiters = ARRAY_OF(Awaiter);
    const Lifetimes lifetimes = {tree, findings, threads, creators, awaiters};
    find_spans(&lifetimes);
    BitsetWalk calls = bitset_walk(tree_calls_but_instant_locks(tree));
    for (InvocationId id; bitset_walk_next(&calls, &id);)
        see_call(&lifetimes, id);
    link_beginnings(&lifetimes);
    link_ends(&lifetimes);
}

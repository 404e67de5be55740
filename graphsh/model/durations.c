#include "graphsh/model/durations.h"

#include "common/column.h"
#include "graphsh/model/instant_locks.h"

enum { MAX_CHOSEN_FUNCTIONS = 16 };

struct Durations {
    const CallTree *tree;
    /* By invocation: */
    uint64_t *last_ns; /* the latest time at which it is known to have been under way */
    uint64_t *self_ns;
    uint8_t *self_bounds;
};

uint64_t call_last_seen_ns(const CallTree *tree, InvocationId id)
{
    if (tree_is_instant_lock_call(tree, id))
        return tree_start_ns(tree, id);
    const TreeCall call = tree_call(tree, id);
    return call.flags & CALL_RETURNED ? call.end_ns : call.start_ns;
}

static void find_last_times(Durations *durations)
{
    const CallTree *tree = durations->tree;
    uint64_t *last_ns = durations->last_ns;
    for (InvocationId id = tree_summary(tree)->invocations; id-- > 0;) {
        if (tree_call_of(tree, id) != NO_ID)
            last_ns[id] = MAX(last_ns[id], call_last_seen_ns(tree, id));
        const InvocationId parent = tree_parent_of(tree, id);
        if (parent != NO_ID)
            last_ns[parent] = MAX(last_ns[parent], last_ns[id]);
    }
}

Duration duration_seen_until(const CallTree *tree, InvocationId id, uint64_t last_ns)
{
    /* A frame is first seen on the stack of the call that is numbered next. */
    InvocationId seen = id;
    while (tree_call_of(tree, seen) == NO_ID && seen + 1 < tree_summary(tree)->invocations &&
           tree_parent_of(tree, seen + 1) == seen)
        seen++;
    const TreeCall call = tree_call(tree, seen);
    if (seen == id && call.flags & CALL_TIMED && call.flags & (CALL_RETURNED | CALL_BOUNDED))
        return (Duration){call.start_ns, call.end_ns,
                          call.flags & CALL_BOUNDED ? DURATION_AT_MOST : DURATION_EXACT};
    const uint64_t start_ns =
        tree_call_of(tree, seen) == NO_ID ? tree_first_sample_ns(tree, seen) : call.start_ns;
    return (Duration){start_ns, MAX(start_ns, last_ns), DURATION_AT_LEAST};
}

Duration durations_of(const Durations *durations, InvocationId id)
{
    return duration_seen_until(durations->tree, id, durations->last_ns[id]);
}

/* A boundary call that never returned lasted at most as long as the call around it, if that went on
 * to nothing else. */
static bool ends_with(const Durations *durations, InvocationId id, InvocationId around)
{
    return durations->last_ns[id] == durations->last_ns[around] &&
           durations_of(durations, around).bounds == DURATION_AT_MOST;
}

/* Moves a call's time out of that of the call around it. Where bounds overlap, no more is taken
 * than is left. */
static void take_time(Durations *durations, InvocationId id, Duration own, InvocationId around)
{
    uint64_t time_ns = own.end_ns - own.start_ns;
    durations->self_bounds[id] = (uint8_t)own.bounds;
    if (around != NO_ID) {
        time_ns = MIN(time_ns, durations->self_ns[around]);
        durations->self_ns[around] -= time_ns;
        if (own.bounds != DURATION_EXACT)
            durations->self_bounds[around] |=
                own.bounds == DURATION_AT_MOST ? DURATION_AT_LEAST : DURATION_AT_MOST;
    }
    durations->self_ns[id] = time_ns;
}

static void find_self_times(Durations *durations)
{
    const CallTree *tree = durations->tree;
    const uint32_t count = tree_summary(tree)->invocations;
    /* By invocation: the nearest at or above it that has a time, or NO_ID. */
    g_autofree InvocationId *timed = column_new(InvocationId, count);
    for (InvocationId id = 0; id < count; id++) {
        const InvocationId parent = tree_parent_of(tree, id);
        timed[id] = parent == NO_ID ? NO_ID : timed[parent];
        const bool is_probed = tree_is_probed(tree, id);
        if (!is_probed && (timed[id] == NO_ID || !tree_is_timed(tree, id)))
            continue;
        Duration own = durations_of(durations, id);
        if (!is_probed && own.bounds == DURATION_AT_LEAST) {
            if (tree_role_of(tree, id) == ROLE_FUNCTION || !ends_with(durations, id, timed[id]))
                continue;
            own.end_ns = MAX(own.end_ns, durations_of(durations, timed[id]).end_ns);
            own.bounds = DURATION_AT_MOST;
        }
        take_time(durations, id, own, timed[id]);
        timed[id] = id;
    }
}

Durations *durations_find(const CallTree *tree)
{
    const size_t count = (size_t)tree_summary(tree)->invocations + 1;
    Durations *durations = g_new(Durations, 1);
    *durations = (Durations){tree, column_new0(uint64_t, count), column_new0(uint64_t, count),
                             column_new0(uint8_t, count)};
    find_last_times(durations);
    if (tree_summary(tree)->probed_calls > 0)
        find_self_times(durations);
    return durations;
}

void durations_free(Durations *durations)
{
    if (!durations)
        return;
    g_free(durations->last_ns);
    g_free(durations->self_ns);
    g_free(durations->self_bounds);
    g_free(durations);
}

static void *durations_new(Context *context)
{
    return durations_find(context->tree);
}

DEFINE_ANALYSIS(Durations, durations, "timing calls")

uint64_t durations_self_ns(const Durations *durations, InvocationId id)
{
    return durations->self_ns[id];
}

DurationBounds durations_self_bounds(const Durations *durations, InvocationId id)
{
    return durations->self_bounds[id];
}

bool durations_are_of_many_functions(const CallTree *tree, const Bitset *invocations)
{
    if (tree_summary(tree)->probed_calls == 0)
        return false;
    g_autoptr(Bitset) seen = bitset_new(tree_summary(tree)->functions);
    uint32_t count = 0;
    for (InvocationId id = 0; id < tree_summary(tree)->invocations; id++) {
        if (tree_role_of(tree, id) != ROLE_FUNCTION ||
            bitset_has(seen, tree_function_of(tree, id)) ||
            (invocations && !bitset_has(invocations, id)))
            continue;
        bitset_add(seen, tree_function_of(tree, id));
        if (++count > MAX_CHOSEN_FUNCTIONS)
            return true;
    }
    return false;
}

const char *duration_bounds_words(DurationBounds bounds)
{
    static const char *const words[] = {"", "at most ", "at least ", "about "};
    return words[bounds];
}

const char *duration_bounds_name(DurationBounds bounds)
{
    static const char *const names[] = {NULL, "upper", "lower", "both"};
    return names[bounds];
}

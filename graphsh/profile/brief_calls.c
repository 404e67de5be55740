#include "graphsh/profile/brief_calls.h"

#include "common/order.h"
#include "graphsh/model/operators.h"
#include "graphsh/profile/profile.h"

/* So many call paths are kept for their total time, for their own, and as the first in a namespace
 * or class. The last are where a framework calls the program. */
enum { PATHS_BY_TOTAL = 24, PATHS_BY_SELF = 8, PATHS_BY_SCOPE = 8 };

static int compare_longest_first(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* Adds at most `count` paths, and none without any time. */
static void add_longest(Bitset *paths, const uint64_t *times_ns, uint32_t count)
{
    uint64_t limit_ns = 0;
    if (paths->size > count) {
        g_autofree uint64_t *sorted = g_memdup2(times_ns, paths->size * sizeof *times_ns);
        qsort(sorted, paths->size, sizeof *sorted, compare_longest_first);
        limit_ns = sorted[count];
    }
    for (PathId id = 0; id < paths->size; id++)
        if (times_ns[id] > limit_ns)
            bitset_add(paths, id);
}

/* What is known of each call path. Times are of watched calls alone, since the time in a boundary
 * call has a step of its own. */
typedef struct {
    const Profile *profile;
    GQuark *scopes; /* by function: its outermost namespace or class, or 0 */
    Bitset *watched;
    uint64_t *self_ns, *total_ns;
    uint64_t *entry_ns; /* the total, if no caller is in its scope; else 0 */
} PathTimes;

static GQuark *find_scopes(const CallTree *tree)
{
    GQuark *scopes = g_new0(GQuark, tree_summary(tree)->functions + 1);
    for (TreeFunctionId id = 0; id < tree_summary(tree)->functions; id++) {
        const TreeFunction *function = tree_function(tree, id);
        const size_t length = strcspn(function->name, ":<");
        g_autofree char *scope = g_strndup(function->name, length);
        if (length > 0 && function->name[length] && function_has_name(function))
            scopes[id] = g_quark_from_string(g_str_equal(scope, "__gnu_cxx") ? "std" : scope);
    }
    return scopes;
}

static GQuark scope_of(const PathTimes *times, PathId id)
{
    return times->scopes[times->profile->paths[id].function];
}

static bool enters_scope(const PathTimes *times, PathId id)
{
    const GQuark scope = scope_of(times, id);
    while (scope != 0 && (id = times->profile->paths[id].caller) != NO_ID)
        if (scope_of(times, id) == scope)
            return false;
    return scope != 0;
}

/* The calls within the standard library's templates count for the outermost of them. */
static void sum_paths(const PathTimes *times, const Durations *durations)
{
    const Profile *profile = times->profile;
    BITSET_FOR_EACH(id, profile->graph->members) {
        if (tree_role_of(profile->graph->tree, id) == ROLE_FUNCTION) {
            times->self_ns[profile->path_of[id]] += durations_self_ns(durations, id);
            bitset_add(times->watched, profile->path_of[id]);
        }
    }
    const GQuark standard = g_quark_from_static_string("std");
    for (PathId id = profile->count; id-- > 0;) {
        const PathId caller = profile->paths[id].caller;
        const bool is_standard = scope_of(times, id) == standard;
        const bool is_inner = is_standard && caller != NO_ID &&
                              bitset_has(times->watched, caller) &&
                              scope_of(times, caller) == standard;
        if (is_inner) {
            times->self_ns[caller] += times->self_ns[id];
            times->self_ns[id] = 0;
        }
        times->total_ns[id] += times->self_ns[id];
        if (caller != NO_ID)
            times->total_ns[caller] += times->total_ns[id];
        if (is_inner || !bitset_has(times->watched, id))
            times->total_ns[id] = 0;
        else if (!is_standard && enters_scope(times, id))
            times->entry_ns[id] = times->total_ns[id];
    }
}

/* Fills two sets of paths: those that stay whatever is above and below them, and those that stay
 * as any caller does. */
static void choose_paths(const Profile *profile, const Durations *durations, Bitset *steps,
                         Bitset *long_paths)
{
    const uint32_t count = profile->count;
    g_autofree GQuark *scopes = find_scopes(profile->graph->tree);
    g_autoptr(Bitset) watched = bitset_new(count);
    g_autofree uint64_t *self_ns = g_new0(uint64_t, count + 1);
    g_autofree uint64_t *total_ns = g_new0(uint64_t, count + 1);
    g_autofree uint64_t *entry_ns = g_new0(uint64_t, count + 1);
    sum_paths(&(PathTimes){profile, scopes, watched, self_ns, total_ns, entry_ns}, durations);
    add_longest(steps, self_ns, PATHS_BY_SELF);
    add_longest(steps, entry_ns, PATHS_BY_SCOPE);
    add_longest(long_paths, total_ns, PATHS_BY_TOTAL);
}

Bitset *brief_calls_hide(Graph *graph, const Durations *durations, Bitset *hidden)
{
    const CallTree *tree = graph->tree;
    g_autoptr(Profile) profile = profile_new(graph);
    g_autoptr(Bitset) steps = bitset_new(profile->count);
    g_autoptr(Bitset) long_paths = bitset_new(profile->count);
    choose_paths(profile, durations, steps, long_paths);

    Bitset *callers = bitset_new(graph->members->size);
    g_autoptr(Bitset) needed = bitset_copy(graph->linked);
    g_autoptr(Bitset) above_member = bitset_new(graph->members->size);
    FOR_EACH(Link, link, graph->links)
        bitset_add(needed, link->cause);
    for (InvocationId id = graph->members->size; id-- > 0;) {
        const InvocationId parent = tree_parent_of(tree, id);
        const bool is_member = bitset_has(graph->members, id);
        bool is_needed = bitset_has(needed, id);
        if (is_member && tree_role_of(tree, id) == ROLE_FUNCTION) {
            const PathId path = profile->path_of[id];
            if (!bitset_has(steps, path))
                bitset_add(callers, id);
            is_needed |= bitset_has(steps, path) || bitset_has(long_paths, path);
        } else if (is_member) {
            is_needed |= tree_ends_stack(tree, id) || !bitset_has(above_member, id);
        }
        if (is_member && !is_needed)
            bitset_add(hidden, id);
        if (parent != NO_ID && is_needed)
            bitset_add(needed, parent);
        if (parent != NO_ID && (is_member || bitset_has(above_member, id)))
            bitset_add(above_member, parent);
    }
    graph_hide(graph, hidden);
    return callers;
}

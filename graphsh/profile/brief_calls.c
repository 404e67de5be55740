#include "graphsh/profile/brief_calls.h"

#include "common/order.h"
#include "graphsh/model/operators.h"
#include "graphsh/profile/profile.h"

/* So many call paths are kept for their total time, and so many for their own. */
enum { PATHS_BY_TOTAL = 24, PATHS_BY_SELF = 8 };

static int compare_longest_first(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* The time that at most `count` paths exceed. */
static uint64_t find_threshold(const uint64_t *times_ns, uint32_t paths, uint32_t count)
{
    if (paths <= count)
        return 0;
    g_autofree uint64_t *sorted = g_memdup2(times_ns, paths * sizeof *times_ns);
    qsort(sorted, paths, sizeof *sorted, compare_longest_first);
    return sorted[count];
}

/* By path, of watched calls alone: the time in recorded calls has steps of its own. A path without
 * a watched call has no total. */
static void sum_paths(const Profile *profile, const Durations *durations, uint64_t *self_ns,
                      uint64_t *total_ns)
{
    const Graph *graph = profile->graph;
    g_autoptr(Bitset) watched = bitset_new(profile->count);
    BITSET_FOR_EACH(id, graph->members) {
        if (tree_role_of(graph->tree, id) == ROLE_FUNCTION) {
            self_ns[profile->path_of[id]] += durations_self_ns(durations, id);
            bitset_add(watched, profile->path_of[id]);
        }
    }
    for (PathId id = profile->count; id-- > 0;) {
        total_ns[id] += self_ns[id];
        if (profile->paths[id].caller != NO_ID)
            total_ns[profile->paths[id].caller] += total_ns[id];
        if (!bitset_has(watched, id))
            total_ns[id] = 0;
    }
}

Bitset *brief_calls_hide(Graph *graph, const Durations *durations, Bitset *hidden)
{
    const CallTree *tree = graph->tree;
    g_autoptr(Profile) profile = profile_new(graph);
    g_autofree uint64_t *self_ns = g_new0(uint64_t, profile->count + 1);
    g_autofree uint64_t *total_ns = g_new0(uint64_t, profile->count + 1);
    sum_paths(profile, durations, self_ns, total_ns);
    const uint64_t self_limit_ns = find_threshold(self_ns, profile->count, PATHS_BY_SELF),
                   total_limit_ns = find_threshold(total_ns, profile->count, PATHS_BY_TOTAL);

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
            if (self_ns[path] <= self_limit_ns)
                bitset_add(callers, id);
            is_needed |= self_ns[path] > self_limit_ns || total_ns[path] > total_limit_ns;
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

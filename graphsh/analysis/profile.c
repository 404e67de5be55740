#include "graphsh/analysis/profile.h"

#include "collector/trace/id_table.h"

/* Programs repeat few paths, so a small cache answers nearly every look-up. */
enum { CACHE_BITS = 15 };

typedef struct {
    PathId caller;
    uint32_t key; /* from 1 */
    PathId path;
} Recent;

typedef struct {
    const Graph *graph;
    const Weights *weights;
    const Bitset *selection;
    GArray *paths; /* of CallPath, in order of first use */
    GHashTable *ids;
    Recent *recent;
    Bitset *waiting; /* members and hidden invocations that have no place yet */
    PathId *places;  /* by invocation; for a hidden one, that of the member above, or NO_ID */
} Summing;

static PathId find_path(Summing *summing, PathId caller, InvocationId id)
{
    const TreeFunctionId function = tree_function_of(summing->graph->tree, id);
    const bool is_selected = summing->selection && bitset_has(summing->selection, id);
    const uint32_t key = 2 * function + is_selected + 1;
    const uint64_t hash = ((uint64_t)caller << 32 | key) * UINT64_C(0x9e3779b97f4a7c15);
    Recent *recent = &summing->recent[hash >> (64 - CACHE_BITS)];
    if (recent->caller == caller && recent->key == key)
        return recent->path;
    *recent = (Recent){caller, key, id_table_get(summing->ids, caller, key)};
    if (recent->path == NO_ID) {
        recent->path = summing->paths->len;
        id_table_set(summing->ids, caller, key, recent->path);
        CallPath path = {
            .caller = caller, .function = function, .is_selected = is_selected, .direct = NO_ID};
        g_array_append_val(summing->paths, path);
    }
    return recent->path;
}

/* `above` is one step up, and does not wait. */
static void place(Summing *summing, InvocationId id, InvocationId above)
{
    const Graph *graph = summing->graph;
    const bool is_under_member = above != NO_ID && bitset_has(graph->members, above);
    const bool is_under_any =
        is_under_member || (above != NO_ID && bitset_has(graph->hidden, above));
    const bool is_member = bitset_has(graph->members, id);
    PathId at = is_under_any ? summing->places[above] : NO_ID;
    if (is_member)
        at = find_path(summing, at, id);
    summing->places[id] = at;
    bitset_remove(summing->waiting, id);
    if (at == NO_ID)
        return;
    CallPath *path = &g_array_index(summing->paths, CallPath, at);
    path->self += summing->weights ? weights_of(summing->weights, id) : 0;
    if (!is_member)
        return;
    path->invocations++;
    path->boundaries += tree_is_boundary(graph->tree, id);
    if (id < path->direct && is_under_member && !bitset_has(graph->linked, id))
        path->direct = id;
}

static void place_all(Summing *summing)
{
    g_autoptr(GArray) chain = g_array_new(false, false, sizeof(InvocationId));
    BITSET_FOR_EACH(first, summing->waiting) {
        /* Only a link to a later cause makes a chain. */
        InvocationId id = first, above = graph_step_up(summing->graph, id);
        while (above != NO_ID && bitset_has(summing->waiting, above)) {
            g_array_append_val(chain, id);
            id = above;
            above = graph_step_up(summing->graph, id);
        }
        place(summing, id, above);
        for (; chain->len > 0; g_array_set_size(chain, chain->len - 1)) {
            above = id;
            id = g_array_index(chain, InvocationId, chain->len - 1);
            place(summing, id, above);
        }
    }
}

/* In `paths`, callers come before their callees. */
static Profile *put_in_order(const CallTree *tree, CallPath *paths, uint32_t count)
{
    Profile *profile = g_new(Profile, 1);
    *profile = (Profile){.tree = tree, .paths = g_new(CallPath, count), .count = count};
    /* `end` holds the number of paths in each subtree, and then each path's new id. */
    for (PathId id = count; id-- > 0;) {
        CallPath *path = &paths[id];
        path->total += path->self;
        path->end++;
        profile->total += path->self;
        if (path->caller != NO_ID) {
            paths[path->caller].total += path->total;
            paths[path->caller].end += path->end;
        }
    }
    g_autofree PathId *next_callees = g_new(PathId, count);
    PathId next_root = 0;
    for (PathId id = 0; id < count; id++) {
        CallPath path = paths[id];
        PathId *next = path.caller == NO_ID ? &next_root : &next_callees[path.caller];
        const PathId new_id = paths[id].end = *next;
        next_callees[id] = new_id + 1;
        path.end = *next = new_id + path.end;
        path.caller = path.caller == NO_ID ? NO_ID : paths[path.caller].end;
        profile->paths[new_id] = path;
    }
    return profile;
}

Profile *profile_new(const Graph *graph, const Weights *weights, const Bitset *selection)
{
    Summing summing = {
        .graph = graph,
        .weights = weights,
        .selection = selection,
        .paths = g_array_new(false, false, sizeof(CallPath)),
        .ids = id_table_new(),
        .recent = g_new0(Recent, 1 << CACHE_BITS),
        .waiting = bitset_copy(graph->members),
        .places = g_new(PathId, graph->members->size),
    };
    bitset_unite(summing.waiting, graph->hidden);
    place_all(&summing);
    g_hash_table_unref(summing.ids);
    g_free(summing.recent);
    g_free(summing.waiting);
    g_free(summing.places);
    g_autoptr(GArray) paths = summing.paths;
    return put_in_order(graph->tree, (CallPath *)paths->data, paths->len);
}

void profile_free(Profile *profile)
{
    if (profile)
        g_free(profile->paths);
    g_free(profile);
}

void path_sum_add(PathSum *sum, const Profile *profile, PathId id)
{
    const CallPath *path = &profile->paths[id];
    sum->invocations += path->invocations;
    sum->self += path->self;
    if (id >= sum->counted_to) {
        sum->total += path->total;
        sum->counted_to = path->end;
    }
}

#include "graphsh/profile/profile.h"

#include "common/column.h"
#include "common/id_table.h"
#include "graphsh/model/descent.h"

typedef struct {
    const Graph *graph;
    GHashTable *entrances; /* if by site: from function and thread to a number */
    PathTable table;       /* of PathKey, with the function or site_key() */
    PathId *path_of;
} Summing;

/* A direct call is on its caller's thread. Any other has no site in its caller. */
static uint32_t site_key(const Summing *summing, InvocationId id)
{
    const CallTree *tree = summing->graph->tree;
    if (graph_is_direct(summing->graph, id))
        return 2 * tree_site_of(tree, id);
    const TreeFunctionId function = tree_function_of(tree, id);
    uint32_t number = id_table_get(summing->entrances, function, tree_thread_of(tree, id));
    if (number == NO_ID) {
        number = g_hash_table_size(summing->entrances);
        id_table_set(summing->entrances, function, tree_thread_of(tree, id), number);
    }
    return 2 * number + 1;
}

__attribute__((always_inline)) static inline void place(void *data, InvocationId id,
                                                        InvocationId above)
{
    Summing *summing = data;
    const Graph *graph = summing->graph;
    PathId at = graph_holds(graph, above) ? summing->path_of[above] : NO_ID;
    if (bitset_has(graph->members, id))
        at = path_table_find(&summing->table, at,
                             summing->entrances ? site_key(summing, id)
                                                : tree_function_of(graph->tree, id));
    summing->path_of[id] = at;
}

/* Replaces each row's key by its position depth first. Callers come before their callees. */
static void number_depth_first(PathKey *rows, uint32_t count)
{
    /* The number of paths below each and then, once it has its position, the next free one there.
     */
    g_autofree uint32_t *entries = column_new0(uint32_t, count);
    for (PathId id = count; id-- > 0;)
        if (rows[id].caller != NO_ID)
            entries[rows[id].caller] += entries[id] + 1;
    PathId next_root = 0;
    for (PathId id = 0; id < count; id++) {
        PathId *next = rows[id].caller == NO_ID ? &next_root : &entries[rows[id].caller];
        rows[id].key = *next;
        *next += entries[id] + 1;
        entries[id] = rows[id].key + 1;
    }
}

static Profile *find_paths(const Graph *graph, GHashTable *entrances)
{
    Graph *cut = weights_cut_links(graph);
    graph = cut ?: graph;
    Summing summing = {graph, entrances, .path_of = column_new(PathId, graph->members->size)};
    path_table_init(&summing.table, sizeof(PathKey));
    graph_descend(graph, place, &summing);
    path_table_finish(&summing.table);
    g_autofree PathKey *rows = summing.table.rows;
    const uint32_t count = summing.table.count;
    number_depth_first(rows, count);

    Profile *profile = g_new(Profile, 1);
    *profile = (Profile){graph, cut, column_new(CallPath, count), count, summing.path_of};
    for (InvocationId id = 0; id < graph->members->size; id++) {
        const PathId found = graph_holds(graph, id) ? profile->path_of[id] : NO_ID;
        profile->path_of[id] = found == NO_ID ? NO_ID : rows[found].key;
        if (!bitset_has(graph->members, id))
            continue;
        const PathId caller = rows[found].caller;
        profile->paths[rows[found].key] = (CallPath){caller == NO_ID ? NO_ID : rows[caller].key,
                                                     tree_function_of(graph->tree, id)};
    }
    return profile;
}

Profile *profile_new(const Graph *graph)
{
    return find_paths(graph, NULL);
}

Profile *profile_new_by_site(const Graph *graph)
{
    g_autoptr(GHashTable) entrances = id_table_new();
    return find_paths(graph, entrances);
}

void profile_free(Profile *profile)
{
    if (!profile)
        return;
    graph_free(profile->cut);
    g_free(profile->paths);
    g_free(profile->path_of);
    g_free(profile);
}

uint64_t *profile_weigh(const Profile *profile, const Weights *weights)
{
    const Graph *graph = profile->graph;
    const UniformCalls uniform = weights_uniform_calls(weights);
    uint64_t *selves = g_new0(uint64_t, profile->count);
    for (InvocationId id = 0; id < graph->members->size; id++) {
        const PathId path = profile->path_of[id];
        const uint64_t weight =
            path == NO_ID ? 0 : weights_of_quickly(weights, uniform, graph->tree, id);
        if (weight > 0) /* so that pages of zeros take no memory */
            selves[path] += weight;
    }
    return selves;
}

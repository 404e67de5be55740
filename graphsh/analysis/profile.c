#include "graphsh/analysis/profile.h"

#include "collector/trace/column.h"
#include "collector/trace/id_table.h"
#include "graphsh/model/descent.h"

/* What each invocation touches of its path, kept small for the cache's sake. */
typedef struct {
    PathId caller;
    uint32_t key; /* the function, or from site_key() */
    uint32_t invocations;
    InvocationId direct, first;
    uint64_t self;
} Node;

typedef struct {
    const Graph *graph;
    const Weights *weights;
    MereCalls mere;
    GHashTable *entrances; /* if by site: from function and thread to a number */
    PathTable table;       /* of Node */
    PathId *places;        /* by invocation; for a hidden one, that of the member above, or NO_ID */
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
    PathId at = graph_holds(graph, above) ? summing->places[above] : NO_ID;
    if (bitset_has(graph->members, id)) {
        at = path_table_find(&summing->table, at,
                             summing->entrances ? site_key(summing, id)
                                                : tree_function_of(graph->tree, id));
        Node *node = (Node *)summing->table.rows + at;
        if (node->invocations++ == 0) {
            node->first = id;
            node->direct = NO_ID;
        }
        if (id < node->direct && graph_is_direct(graph, id))
            node->direct = id;
    }
    summing->places[id] = at;
    if (at != NO_ID && summing->weights)
        ((Node *)summing->table.rows)[at].self +=
            weights_of_quickly(summing->weights, summing->mere, graph->tree, id);
}

/* In the table, callers come before their callees. `entries` are 0 at first. They count the paths
 * below each node, and then give way to its new id. */
static Profile *put_in_order(const Summing *summing, uint32_t *entries)
{
    const CallTree *tree = summing->graph->tree;
    const Node *nodes = summing->table.rows;
    const uint32_t count = summing->table.count;
    Profile *profile = g_new(Profile, 1);
    *profile = (Profile){.tree = tree, .paths = column_new(CallPath, count), .count = count};
    for (PathId id = count; id-- > 0;)
        if (nodes[id].caller != NO_ID)
            entries[nodes[id].caller] += entries[id] + 1;

    /* A path's `end` grows past each callee in turn. */
    PathId next_root = 0;
    for (PathId id = 0; id < count; id++) {
        const Node *node = &nodes[id];
        const PathId caller = node->caller == NO_ID ? NO_ID : entries[node->caller];
        PathId *next = caller == NO_ID ? &next_root : &profile->paths[caller].end;
        const PathId new_id = *next;
        *next += entries[id] + 1;
        entries[id] = new_id;
        profile->paths[new_id] = (CallPath){.caller = caller,
                                            .end = new_id + 1,
                                            .function = tree_function_of(tree, node->first),
                                            .invocations = node->invocations,
                                            .direct = node->direct,
                                            .first = node->first,
                                            .self = node->self};
    }
    for (PathId id = count; id-- > 0;) {
        CallPath *path = &profile->paths[id];
        path->total += path->self;
        *(path->caller == NO_ID ? &profile->total : &profile->paths[path->caller].total) +=
            path->total;
    }
    return profile;
}

static Profile *sum_paths(Summing summing, PathId **places)
{
    const Graph *graph = summing.graph;
    summing.places = column_new0(PathId, graph->members->size);
    if (summing.weights)
        summing.mere = weights_mere_calls(summing.weights);
    path_table_init(&summing.table, sizeof(Node));
    graph_descend(graph, place, &summing);
    if (!places)
        g_free(summing.places);
    path_table_finish(&summing.table);
    g_autofree PathId *new_ids = g_new0(PathId, summing.table.count);
    Profile *profile = put_in_order(&summing, new_ids);
    g_free(summing.table.rows);
    if (!places)
        return profile;
    *places = summing.places;
    for (InvocationId id = 0; id < graph->members->size; id++)
        summing.places[id] = graph_holds(graph, id) && summing.places[id] != NO_ID
                                 ? new_ids[summing.places[id]]
                                 : NO_ID;
    return profile;
}

Profile *profile_new(const Graph *graph, const Weights *weights)
{
    return sum_paths((Summing){.graph = graph, .weights = weights}, NULL);
}

Profile *profile_new_with_places(const Graph *graph, const Weights *weights, PathId **places)
{
    return sum_paths((Summing){.graph = graph, .weights = weights}, places);
}

Profile *profile_new_by_site(const Graph *graph, const Weights *weights)
{
    g_autoptr(GHashTable) entrances = id_table_new();
    return sum_paths((Summing){.graph = graph, .weights = weights, .entrances = entrances}, NULL);
}

void profile_free(Profile *profile)
{
    if (profile)
        g_free(profile->paths);
    g_free(profile);
}

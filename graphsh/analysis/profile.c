#include "graphsh/analysis/profile.h"

#include "collector/trace/column.h"
#include "collector/trace/id_table.h"
#include "graphsh/model/descent.h"

enum { FIRST_SLOT_BITS = 10 };

/* What each invocation touches of its path, kept small for the cache's sake. */
typedef struct {
    PathId caller;
    uint32_t key; /* twice the function, plus 1 if it is selected; or from site_key() */
    uint32_t invocations, boundaries;
    InvocationId direct, first;
    uint64_t self;
} Node;

/* Every invocation is looked up, which in a GHashTable would cost more than loading it. */
typedef struct {
    const Graph *graph;
    const Weights *weights;
    MereCalls mere;
    const Bitset *selection;
    GHashTable *entrances; /* if by site: from function and thread to a number */
    Node *nodes;           /* in order of first use */
    uint32_t count, capacity;
    /* Open addressing: 1 + the id, or 0. A node that comes right after its caller is found there,
     * and has no slot. */
    PathId *slots;
    uint32_t slots_used;
    int slot_bits;
    PathId *places; /* by invocation; for a hidden one, that of the member above, or NO_ID */
} Summing;

static inline PathId *find_slot(const Summing *summing, PathId caller, uint32_t key)
{
    const uint64_t hash = ((uint64_t)caller << 32 | key) * UINT64_C(0x9e3779b97f4a7c15);
    const size_t mask = ((size_t)1 << summing->slot_bits) - 1;
    for (size_t at = hash >> (64 - summing->slot_bits);; at = (at + 1) & mask) {
        PathId *slot = &summing->slots[at];
        if (!*slot ||
            (summing->nodes[*slot - 1].caller == caller && summing->nodes[*slot - 1].key == key))
            return slot;
    }
}

static void make_slots(Summing *summing, int slot_bits)
{
    summing->slot_bits = slot_bits;
    g_free(summing->slots);
    summing->slots = column_new0(PathId, (size_t)1 << slot_bits);
    for (PathId id = 0; id < summing->count; id++)
        if (summing->nodes[id].caller + 1 != id)
            *find_slot(summing, summing->nodes[id].caller, summing->nodes[id].key) = id + 1;
}

static PathId add_path(Summing *summing, PathId caller, uint32_t key)
{
    if (summing->count == summing->capacity) {
        summing->capacity = (uint32_t)MIN(2 * (uint64_t)summing->count, UINT32_MAX);
        summing->nodes = column_renew(Node, summing->nodes, summing->capacity);
    }
    const PathId id = summing->count++;
    summing->nodes[id] = (Node){.caller = caller, .key = key, .direct = NO_ID};
    if (caller + 1 == id)
        return id;
    *find_slot(summing, caller, key) = id + 1;
    if (++summing->slots_used == (size_t)1 << (summing->slot_bits - 1))
        make_slots(summing, summing->slot_bits + 1);
    return id;
}

static inline PathId find_path(Summing *summing, PathId caller, uint32_t key)
{
    const PathId next = caller + 1;
    if (next == summing->count)
        return add_path(summing, caller, key);
    if (summing->nodes[next].caller == caller && summing->nodes[next].key == key)
        return next;
    const PathId slot = *find_slot(summing, caller, key);
    return slot ? slot - 1 : add_path(summing, caller, key);
}

static bool is_direct(const Graph *graph, InvocationId id, InvocationId above)
{
    return above != NO_ID && bitset_has(graph->members, above) && !bitset_has(graph->linked, id);
}

/* A direct call is on its caller's thread. Any other has no site in its caller. */
static uint32_t site_key(const Summing *summing, InvocationId id, InvocationId above)
{
    const CallTree *tree = summing->graph->tree;
    if (is_direct(summing->graph, id, above))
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
        const bool is_selected = summing->selection && bitset_has(summing->selection, id);
        at = find_path(summing, at,
                       summing->entrances ? site_key(summing, id, above)
                                          : 2 * tree_function_of(graph->tree, id) + is_selected);
        Node *node = &summing->nodes[at];
        if (node->invocations++ == 0)
            node->first = id;
        node->boundaries += tree_is_boundary(graph->tree, id);
        if (id < node->direct && is_direct(graph, id, above))
            node->direct = id;
    }
    summing->places[id] = at;
    if (at != NO_ID && summing->weights && tree_ends_stack(graph->tree, id))
        summing->nodes[at].self += is_mere_call(summing->mere.roles, graph->tree, id)
                                       ? summing->mere.weight
                                       : weights_of(summing->weights, id);
}

/* In `nodes`, callers come before their callees. `entries` are 0 at first. They count the paths
 * below each node, and then give way to its new id. */
static Profile *put_in_order(const Summing *summing, uint32_t *entries)
{
    const CallTree *tree = summing->graph->tree;
    const Node *nodes = summing->nodes;
    const uint32_t count = summing->count;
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
                                            .is_selected = summing->selection && node->key % 2,
                                            .invocations = node->invocations,
                                            .boundaries = node->boundaries,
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
    summing.capacity = 1 << FIRST_SLOT_BITS;
    summing.nodes = g_new0(Node, summing.capacity);
    make_slots(&summing, FIRST_SLOT_BITS);
    graph_descend(graph, place, &summing);
    if (!places)
        g_free(summing.places);
    g_free(summing.slots);
    g_autofree PathId *new_ids = g_new0(PathId, summing.count);
    Profile *profile = put_in_order(&summing, new_ids);
    g_free(summing.nodes);
    if (!places)
        return profile;
    *places = summing.places;
    for (InvocationId id = 0; id < graph->members->size; id++)
        summing.places[id] = graph_holds(graph, id) && summing.places[id] != NO_ID
                                 ? new_ids[summing.places[id]]
                                 : NO_ID;
    return profile;
}

Profile *profile_new(const Graph *graph, const Weights *weights, const Bitset *selection)
{
    return sum_paths((Summing){.graph = graph, .weights = weights, .selection = selection}, NULL);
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

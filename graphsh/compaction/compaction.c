#include "graphsh/compaction/compaction.h"

#include "common/order.h"
#include "graphsh/model/forest.h"
#include "graphsh/model/progress.h"

static void find_levels(Compaction *compaction)
{
    const Graph *graph = compaction->graph;
    const uint8_t *levels = graph->levels ? g_bytes_get_data(graph->levels, NULL) : NULL;
    BITSET_FOR_EACH(id, graph->members) {
        CompactPlace *place = &compaction->places[compaction->profile->path_of[id]];
        const uint8_t level = levels ? levels[id] : LEVEL_OF_FUNCTIONS;
        place->level = MAX(place->level, level);
    }
}

static CompactBoxId find_box(PathTable *table, CompactBoxId caller, PrefixId prefix)
{
    if (caller != NO_ID && ((const CompactBox *)table->rows)[caller].prefix == prefix)
        return caller;
    const CompactBoxId fresh = table->count, id = path_table_find(table, caller, prefix);
    CompactBox *boxes = table->rows;
    if (id == fresh && caller != NO_ID)
        boxes[id].depth = boxes[caller].depth + 1;
    return id;
}

static void merge_places(Compaction *compaction)
{
    const Profile *profile = compaction->profile;
    PathTable table;
    path_table_init(&table, sizeof(CompactBox));
    for (PathId id = 0; id < profile->count; id++) {
        const CallPath *path = &profile->paths[id];
        CompactPlace *place = &compaction->places[id];
        const PrefixId whole = prefixes_of_function(compaction->prefixes, path->function);
        const PrefixId shown = prefixes_cut(compaction->prefixes, whole, place->level);
        place->level = prefixes_get(compaction->prefixes, shown)->level;
        place->box = find_box(
            &table, path->caller == NO_ID ? NO_ID : compaction->places[path->caller].box, shown);
        CompactBox *box = (CompactBox *)table.rows + place->box;
        box->can_expand |= shown != whole;
    }
    path_table_finish(&table);
    compaction->boxes = table.rows;
    compaction->count = table.count;
}

static void count_invocations(Compaction *compaction)
{
    BITSET_FOR_EACH(id, compaction->graph->members) {
        const CompactPlace *place = &compaction->places[compaction->profile->path_of[id]];
        CompactBox *box = &compaction->boxes[place->box];
        if (box->invocations++ == 0)
            box->first = id;
    }
}

static void weigh_boxes(Compaction *compaction, const Weights *weights)
{
    const Graph *graph = compaction->graph;
    const UniformCalls uniform = weights_uniform_calls(weights);
    for (InvocationId id = 0; id < graph->members->size; id++) {
        const PathId place = compaction->profile->path_of[id];
        if (place != NO_ID)
            compaction->boxes[compaction->places[place].box].self +=
                weights_of_quickly(weights, uniform, graph->tree, id);
    }
    for (CompactBoxId id = compaction->count; id-- > 0;) {
        CompactBox *box = &compaction->boxes[id];
        box->total += box->self;
        compaction->total += box->self;
        if (box->caller != NO_ID)
            compaction->boxes[box->caller].total += box->total;
    }
}

Compaction *compaction_new(const Graph *graph, const Weights *weights)
{
    progress_begin("compacting", 0);
    Compaction *compaction = g_new0(Compaction, 1);
    compaction->graph = graph;
    compaction->prefixes = prefixes_new(graph->tree);
    compaction->profile = profile_new(graph);
    compaction->places = g_new0(CompactPlace, compaction->profile->count);
    find_levels(compaction);
    merge_places(compaction);
    count_invocations(compaction);
    if (weights)
        weigh_boxes(compaction, weights);
    return compaction;
}

void compaction_free(Compaction *compaction)
{
    if (!compaction)
        return;
    prefixes_free(compaction->prefixes);
    profile_free(compaction->profile);
    g_free(compaction->places);
    g_free(compaction->boxes);
    g_free(compaction);
}

const Prefix *compaction_prefix(const Compaction *compaction, CompactBoxId box)
{
    return prefixes_get(compaction->prefixes, compaction->boxes[box].prefix);
}

void compaction_append_label(const Compaction *compaction, CompactBoxId box, const char *name,
                             GString *text)
{
    const CallTree *tree = compaction->graph->tree;
    const InvocationId first = compaction->boxes[box].first;
    g_string_append_printf(text, "%s't%u-%u", name,
                           tree_thread(tree, tree_thread_of(tree, first))->number, first);
}

static int compare_weights(const void *left, const void *right, void *data)
{
    const CompactBox *boxes = data;
    const CompactBox *a = &boxes[*(const CompactBoxId *)left];
    const CompactBox *b = &boxes[*(const CompactBoxId *)right];
    return COMPARE(b->total, a->total) ?: COMPARE(a->depth, b->depth) ?: COMPARE(a->first, b->first);
}

CompactBoxId *compaction_by_weight(const Compaction *compaction)
{
    CompactBoxId *order = g_new(CompactBoxId, compaction->count);
    for (CompactBoxId id = 0; id < compaction->count; id++)
        order[id] = id;
    if (order)
        qsort_r(order, compaction->count, sizeof *order, compare_weights, compaction->boxes);
    return order;
}

CompactBoxId *compaction_depth_first(const Compaction *compaction)
{
    const CompactBox *boxes = compaction->boxes;
    /* The number of boxes below each and then, once it has its row, the next free row there. */
    g_autofree uint32_t *entries = g_new0(uint32_t, compaction->count);
    for (CompactBoxId id = compaction->count; id-- > 0;)
        if (boxes[id].caller != NO_ID)
            entries[boxes[id].caller] += entries[id] + 1;

    g_autofree CompactBoxId *heaviest = compaction_by_weight(compaction);
    CompactBoxId *order = g_new(CompactBoxId, compaction->count);
    uint32_t next_root = 0;
    for (uint32_t i = 0; i < compaction->count; i++) {
        const CompactBoxId id = heaviest[i];
        uint32_t *next = boxes[id].caller == NO_ID ? &next_root : &entries[boxes[id].caller];
        const uint32_t row = *next;
        *next += entries[id] + 1;
        entries[id] = row + 1;
        order[row] = id;
    }
    return order;
}

uint8_t *compaction_edges(const Compaction *compaction)
{
    const Graph *graph = compaction->profile->graph;
    uint8_t *edges = g_new0(uint8_t, compaction->profile->count);
    if (graph->links->len == 0 && bitset_next(graph->hidden, 0) == NO_ID)
        return edges;
    g_autoptr(Forest) forest = forest_new(graph);
    BITSET_FOR_EACH(id, graph->members)
        edges[compaction->profile->path_of[id]] |= (uint8_t)forest_edge(forest, id);
    return edges;
}

#include "graphsh/compaction/levels.h"

#include "graphsh/compaction/compaction.h"
#include "graphsh/model/names.h"

static uint8_t *uniform_levels(const Graph *graph, uint8_t level)
{
    /* One byte is spare, as memset() may not be given the NULL of an empty array. */
    return memset(g_malloc(graph->members->size + 1), level, graph->members->size);
}

void levels_set(Graph *graph, uint8_t level)
{
    graph_set_levels(graph, uniform_levels(graph, level));
}

static Bitset *matching_prefixes(const Prefixes *prefixes, const Pattern *pattern)
{
    Bitset *matches = bitset_new(prefixes_count(prefixes));
    for (PrefixId id = 0; id < matches->size; id++) {
        const Prefix *prefix = prefixes_get(prefixes, id);
        g_autofree char *brief = name_shorten(prefix->name);
        if (pattern_may_match_invocation(pattern, prefix->name, prefix->module) ||
            (!pattern->regex && pattern_matches_function(pattern, brief, prefix->module)))
            bitset_add(matches, id);
    }
    return matches;
}

static Bitset *matching_boxes(const Compaction *compaction, const Pattern *pattern, GError **error)
{
    const CallTree *tree = compaction->graph->tree;
    g_autoptr(Bitset) prefixes = matching_prefixes(compaction->prefixes, pattern);
    g_autoptr(Bitset) matches = bitset_new(compaction->count);
    g_autoptr(GString) label = g_string_new(NULL);
    for (CompactBoxId id = 0; id < compaction->count; id++) {
        const CompactBox *box = &compaction->boxes[id];
        if (!bitset_has(prefixes, box->prefix) ||
            !pattern_part_matches(pattern->sequence, box->first) ||
            !pattern_part_matches(pattern->thread,
                                  tree_thread(tree, tree_thread_of(tree, box->first))->number))
            continue;
        GError *failure = NULL;
        if (pattern->regex)
            compaction_append_label(compaction, id, compaction_prefix(compaction, id)->name,
                                    g_string_truncate(label, 0));
        if (!pattern->regex ||
            g_regex_match_full(pattern->regex, label->str, -1, 0, 0, NULL, &failure))
            bitset_add(matches, id);
        if (failure) {
            g_propagate_error(error, failure);
            return NULL;
        }
    }
    return g_steal_pointer(&matches);
}

/* A group is the boxes that would merge if they alone were shown at `level`. A group collapses to
 * that level if it holds a match that is one level deeper. */
static void collapse_groups(const Compaction *compaction, const Bitset *matches, uint8_t level,
                            uint8_t *targets)
{
    const CompactBox *boxes = compaction->boxes;
    PathTable known;
    path_table_init(&known, sizeof(PathKey));
    g_autofree uint32_t *groups = g_new(uint32_t, compaction->count);
    g_autoptr(Bitset) shut = bitset_new(compaction->count);
    for (CompactBoxId id = 0; id < compaction->count; id++) {
        const CompactBoxId caller = boxes[id].caller;
        const PrefixId outer = prefixes_cut(compaction->prefixes, boxes[id].prefix, level);
        const bool joins_caller =
            caller != NO_ID &&
            prefixes_cut(compaction->prefixes, boxes[caller].prefix, level) == outer;
        groups[id] = joins_caller ? groups[caller] : path_table_find_pair(&known, caller, outer);
        if (bitset_has(matches, id) && compaction_prefix(compaction, id)->level == level + 1)
            bitset_add(shut, groups[id]);
    }
    path_table_finish(&known);
    g_free(known.rows);
    for (CompactBoxId id = 0; id < compaction->count; id++)
        if (bitset_has(shut, groups[id]))
            targets[id] = level;
}

/* By box: its new level, or 0 if it stays. */
static uint8_t *choose_targets(const Compaction *compaction, const Bitset *matches,
                               LevelChange change)
{
    uint8_t *targets = g_new0(uint8_t, compaction->count);
    bool is_target[LEVEL_OF_FUNCTIONS + 1] = {false};
    BITSET_FOR_EACH(id, matches) {
        const uint8_t level = compaction_prefix(compaction, id)->level;
        if (change != CHANGE_EXPAND)
            targets[id] = level - 1;
        else if (compaction->boxes[id].can_expand)
            targets[id] = level + 1;
        is_target[targets[id]] = true;
    }
    for (uint8_t level = LEVEL_OF_FUNCTIONS; change == CHANGE_COLLAPSE_WHOLE && level > 0; level--)
        if (is_target[level])
            collapse_groups(compaction, matches, level, targets);
    return targets;
}

bool levels_change(Graph *graph, const Pattern *pattern, LevelChange change, ChangeCounts *counts,
                   GError **error)
{
    g_autoptr(Compaction) compaction = compaction_new(graph, NULL);
    g_autoptr(Bitset) matches = matching_boxes(compaction, pattern, error);
    if (!matches)
        return false;
    g_autofree uint8_t *targets = choose_targets(compaction, matches, change);
    *counts = (ChangeCounts){.matched = bitset_count(matches)};
    for (CompactBoxId id = 0; id < compaction->count; id++)
        counts->moved += targets[id] != 0;
    if (counts->moved == 0)
        return true;

    uint8_t *levels = graph->levels
                          ? g_memdup2(g_bytes_get_data(graph->levels, NULL), graph->members->size)
                          : uniform_levels(graph, LEVEL_OF_FUNCTIONS);
    BITSET_FOR_EACH(id, graph->members) {
        const uint8_t target = targets[compaction->places[compaction->profile->path_of[id]].box];
        if (target)
            levels[id] = target;
    }
    graph_set_levels(graph, levels);
    return true;
}

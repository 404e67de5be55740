/* One pass down a graph. It is inline so that the compiler makes one loop of it and the visitor. */
#pragma once

#include "graphsh/model/graph.h"

/* Whether it is a member or hidden. NO_ID is neither. */
static inline bool graph_holds(const Graph *graph, InvocationId id)
{
    return id != NO_ID && (bitset_has(graph->members, id) || bitset_has(graph->hidden, id));
}

/* `above` is one step up, or NO_ID. If the graph holds it, it has been visited. */
typedef void DescentVisitor(void *data, InvocationId id, InvocationId above);

/* For graph_descend(): visits what lies above `id` and has a higher id, and adds that to `early`.
 */
void descent_visit_early(const Graph *graph, InvocationId id, Bitset *early, DescentVisitor *visit,
                         void *data);

/* Visits all that the graph holds in sequence order, except that a cause precedes its effect. */
__attribute__((always_inline)) static inline void graph_descend(const Graph *graph,
                                                                DescentVisitor *visit, void *data)
{
    g_autoptr(Bitset) early = bitset_new(graph->members->size);
    const InvocationId *parents = graph->tree->columns.parents;
    const Link *link = (const Link *)graph->links->data;
    for (size_t word = 0; word < bitset_words(early); word++) {
        const uint64_t linked = graph->linked->words[word];
        uint64_t rest =
            (graph->members->words[word] | graph->hidden->words[word]) & ~early->words[word];
        for (; rest; rest &= rest - 1) {
            const InvocationId id = bitset_lowest(word, rest);
            InvocationId above = parents[id];
            if (G_UNLIKELY(linked & rest & -rest)) {
                while (link->effect < id)
                    link++;
                above = link->cause;
                if (above > id) {
                    descent_visit_early(graph, id, early, visit, data);
                    rest &= ~early->words[word];
                }
            }
            visit(data, id, above);
        }
    }
}

/* Each adds to `reached` all that the graph holds below it, or above it. It starts with nothing
 * that the graph does not hold. */
void graph_reach_below(const Graph *graph, Bitset *reached);
void graph_reach_above(const Graph *graph, Bitset *reached);

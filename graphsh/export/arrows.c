#include "graphsh/export/arrows.h"

#include "graphsh/model/forest.h"
#include "graphsh/model/ranked_set.h"

enum { TAIL, HEAD, ENDS };

typedef struct {
    InvocationId ids[ENDS];
    bool is_at_end[ENDS];
    uint8_t kind; /* CauseKind; CAUSE_NONE for a link that has no recorded cause */
    bool is_inferred;
    uint8_t ends_found;
    int64_t lead_ns; /* the head's time less the tail's */
} SliceArrow;

/* Finds the arrows at an invocation in constant time, at under two bits an invocation. */
struct Arrows {
    const CallTree *tree;
    GArray *all;       /* of SliceArrow */
    RankedSet touched; /* the invocations that have an end */
    uint32_t *lists;   /* by rank: an invocation's first end, as ENDS * arrow + TAIL or HEAD */
    uint32_t *next;    /* by end: the invocation's next, or NO_ID */
    GArray *found;     /* of ArrowEnd */
};

static void add_arrow(Arrows *arrows, InvocationId effect, Cause cause)
{
    const CallTree *tree = arrows->tree;
    SliceArrow arrow = {
        .ids = {cause.cause, effect}, .kind = (uint8_t)cause.kind, .is_inferred = cause.inferred};
    arrow.is_at_end[TAIL] =
        cause.kind == CAUSE_EXIT && tree_role_of(tree, cause.cause) != ROLE_THREAD_EXIT;
    const TreeCall call = tree_call(tree, effect);
    arrow.is_at_end[HEAD] =
        call.flags & CALL_TIMED && (cause.cause > effect || cause.kind == CAUSE_EXIT);
    g_array_append_val(arrows->all, arrow);
}

static void add_arrows(Arrows *arrows, const Graph *graph, const Causes *causes)
{
    g_autofree InvocationId *callers = graph->links->len ? forest_find_callers(graph) : NULL;
    for (guint i = 0; i < graph->links->len; i++) {
        const Link *link = &g_array_index(graph->links, Link, i);
        const bool is_present =
            bitset_has(graph->members, link->effect) || bitset_has(graph->hidden, link->effect);
        if (!is_present || callers[link->effect] == NO_ID)
            continue;
        const Cause recorded = causes_find(causes, link->effect);
        add_arrow(arrows, link->effect,
                  (Cause){.cause = link->cause,
                          .kind = recorded.cause == link->cause ? recorded.kind : CAUSE_NONE,
                          .inferred = link->kind == LINK_INFERRED});
    }
    BITSET_FOR_EACH(id, graph->members) {
        const Cause cause = causes_find(causes, id);
        if (cause.cause == NO_ID || !bitset_has(graph->members, cause.cause))
            continue;
        const Link *link = graph_link(graph, id);
        if (!link || link->cause != cause.cause)
            add_arrow(arrows, id, cause);
    }
}

static uint32_t *list_of(const Arrows *arrows, InvocationId id)
{
    return &arrows->lists[ranked_set_find(&arrows->touched, id)];
}

static void index_ends(Arrows *arrows)
{
    Bitset *touched = bitset_new(tree_summary(arrows->tree)->invocations);
    FOR_EACH(const SliceArrow, arrow, arrows->all) {
        bitset_add(touched, arrow->ids[TAIL]);
        bitset_add(touched, arrow->ids[HEAD]);
    }
    arrows->touched = ranked_set_new(touched);
    arrows->lists = no_ids_new(arrows->touched.count);
    arrows->next = g_new(uint32_t, (size_t)ENDS * arrows->all->len);
    for (uint32_t end = 0; end < ENDS * arrows->all->len; end++) {
        uint32_t *list =
            list_of(arrows, g_array_index(arrows->all, SliceArrow, end / ENDS).ids[end % ENDS]);
        arrows->next[end] = *list;
        *list = end;
    }
}

static bool is_drawn(const SliceArrow *arrow)
{
    return arrow->ends_found == ENDS && arrow->lead_ns > 0;
}

const GArray *arrows_at(Arrows *arrows, const Slice *slice, bool at_end)
{
    if (arrows->found->len > 0)
        g_array_set_size(arrows->found, 0);
    if (slice->is_resumed || !bitset_has(arrows->touched.elements, slice->id))
        return arrows->found;
    for (uint32_t end = *list_of(arrows, slice->id); end != NO_ID; end = arrows->next[end]) {
        const SliceArrow *arrow = &g_array_index(arrows->all, SliceArrow, end / ENDS);
        if (at_end != (arrow->is_at_end[end % ENDS] && slice->kind != SLICE_MOMENT))
            continue;
        const ArrowEnd found = {.arrow = end / ENDS,
                                .is_head = end % ENDS == HEAD,
                                .kind = arrow->kind == CAUSE_NONE ? "link"
                                                                  : cause_kind_name(arrow->kind),
                                .is_inferred = arrow->is_inferred,
                                .is_drawn = is_drawn(arrow)};
        g_array_append_val(arrows->found, found);
    }
    return arrows->found;
}

static bool time_ends(Arrows *arrows, const Slice *slice, bool at_end)
{
    const GArray *ends = arrows_at(arrows, slice, at_end);
    const int64_t time_ns = (int64_t)(at_end ? slice->end_ns - 1 : slice->start_ns);
    for (guint i = 0; i < ends->len; i++) {
        const ArrowEnd *end = &g_array_index(ends, ArrowEnd, i);
        SliceArrow *arrow = &g_array_index(arrows->all, SliceArrow, end->arrow);
        arrow->lead_ns += end->is_head ? time_ns : -time_ns;
        arrow->ends_found++;
    }
    return ends->len > 0;
}

static bool time_start(void *data, const Slice *slice)
{
    return time_ends(data, slice, false);
}

static void time_end(void *data, const Slice *slice)
{
    time_ends(data, slice, true);
}

Arrows *arrows_new(const Graph *graph, const Causes *causes, const Waiting *waiting)
{
    Arrows *arrows = g_new0(Arrows, 1);
    arrows->tree = graph->tree;
    arrows->all = ARRAY_OF(SliceArrow);
    arrows->found = ARRAY_OF(ArrowEnd);
    add_arrows(arrows, graph, causes);
    index_ends(arrows);
    if (arrows->all->len > 0)
        slices_visit(graph, waiting, arrows->touched.elements,
                     &(SliceVisitor){time_start, time_end, arrows});
    return arrows;
}

void arrows_free(Arrows *arrows)
{
    g_array_unref(arrows->all);
    ranked_set_clear(&arrows->touched);
    g_free(arrows->lists);
    g_free(arrows->next);
    g_array_unref(arrows->found);
    g_free(arrows);
}

const Bitset *arrows_touched(const Arrows *arrows)
{
    return arrows->touched.elements;
}

uint32_t arrows_count_undrawn(const Arrows *arrows)
{
    uint32_t count = 0;
    for (guint i = 0; i < arrows->all->len; i++)
        count += !is_drawn(&g_array_index(arrows->all, SliceArrow, i));
    return count;
}

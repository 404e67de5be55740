#include "graphsh/export/slices.h"

#include "graphsh/model/progress.h"

enum { STEP_NS = 1000 };

/* Clamps huge weights and times to the range that viewers accept. */
#define MAX_TIME_NS (UINT64_C(1) << 62)

typedef struct {
    Slice *open; /* outermost first; end_ns is that of the call, or 0 */
    uint32_t depth, capacity;
    uint64_t now_ns;           /* nothing more happens before this */
    uint64_t sampled_until_ns; /* the innermost ran until then, unless something else is seen */
} Track;

typedef struct {
    const Graph *graph;
    const Waiting *waiting;
    const SliceVisitor *visitor;
    Bitset *parents, *open, *begun;
    Bitset *suspended; /* watched calls that would not nest with their durations */
    GArray *chain;     /* of InvocationId: those about to begin, innermost first */
    uint64_t order_ns; /* the clock of breakpoints */
    uint64_t ns_per_weight;
} Slicer;

static void end_innermost(Slicer *slicer, Track *track)
{
    Slice *slice = &track->open[--track->depth];
    track->now_ns = MAX(track->now_ns, slice->start_ns + 1);
    slice->end_ns = track->now_ns = MAX(slice->end_ns, track->now_ns);
    bitset_remove(slicer->open, slice->id);
    slicer->visitor->end(slicer->visitor->data, slice);
}

static Slice describe(const Slicer *slicer, InvocationId id)
{
    const CallTree *tree = slicer->graph->tree;
    Slice slice = {.id = id, .kind = SLICE_SEEN, .is_resumed = bitset_has(slicer->begun, id)};
    if (slice.is_resumed || !tree_is_boundary(tree, id) || bitset_has(slicer->suspended, id))
        return slice;
    const TreeCall call = tree_call(tree, id);
    if (call.flags & CALL_TIMED && call.flags & CALL_RETURNED) {
        slice.kind = call.flags & CALL_FOUND ? SLICE_PARTIAL : SLICE_MEASURED;
        slice.end_ns = call.end_ns;
    } else if (call.flags & CALL_BOUNDED) {
        slice.kind = SLICE_BOUNDED;
        slice.end_ns = call.end_ns;
    } else if (waiting_ns(slicer->waiting, id) > 0) {
        slice.kind = SLICE_PARTIAL;
        slice.end_ns = call.start_ns + waiting_ns(slicer->waiting, id);
    } else if (!bitset_has(slicer->parents, id) && !tree_is_sampled(tree, id)) {
        slice.kind = SLICE_MOMENT;
    }
    return slice;
}

static void begin(Slicer *slicer, Track *track, InvocationId id)
{
    if (track->depth == track->capacity) {
        track->capacity = 2 * track->capacity + 8;
        track->open = g_renew(Slice, track->open, track->capacity);
    }
    Slice *slice = &track->open[track->depth++];
    *slice = describe(slicer, id);
    slice->start_ns = track->now_ns;
    track->now_ns += slicer->visitor->begin(slicer->visitor->data, slice);
    bitset_add(slicer->open, id);
    bitset_add(slicer->begun, id);
}

/* Makes the stack of `id` the thread's open path at `time_ns`. */
static void show_stack(Slicer *slicer, Track *track, InvocationId id, uint64_t time_ns)
{
    track->now_ns = MAX(track->now_ns, MIN(track->sampled_until_ns, time_ns));
    track->sampled_until_ns = 0;
    guint count = 0;
    for (; id != NO_ID && !bitset_has(slicer->open, id);
         id = tree_parent_of(slicer->graph->tree, id)) {
        if (count == slicer->chain->len)
            g_array_set_size(slicer->chain, 2 * count + 1);
        g_array_index(slicer->chain, InvocationId, count++) = id;
    }
    while (track->depth > 0) {
        const Slice *innermost = &track->open[track->depth - 1];
        /* All that happens before a call returns lies inside it, even on a stack that lacks it. */
        if (innermost->id == id || innermost->end_ns > time_ns)
            break;
        end_innermost(slicer, track);
    }
    track->now_ns = MAX(track->now_ns, time_ns);
    while (count > 0)
        begin(slicer, track, g_array_index(slicer->chain, InvocationId, --count));
}

static void show_sampled(Slicer *slicer, Track *track, InvocationId id)
{
    const CallTree *tree = slicer->graph->tree;
    const uint64_t time_ns = tree_first_sample_ns(tree, id);
    if (!time_ns)
        return;
    show_stack(slicer, track, id, time_ns);
    track->sampled_until_ns = MIN(time_ns + tree_weight_of(tree, id), MAX_TIME_NS);
}

static void show_untimed(Slicer *slicer, Track *track, InvocationId id)
{
    const Graph *graph = slicer->graph;
    if (tree_is_boundary(graph->tree, id)) {
        show_stack(slicer, track, id, slicer->order_ns);
        slicer->order_ns = track->now_ns += STEP_NS;
    } else {
        show_stack(slicer, track, id, 0);
    }
    if (bitset_has(graph->members, id) || bitset_has(graph->hidden, id)) {
        const uint64_t weight =
            MIN(tree_weight_of(graph->tree, id), MAX_TIME_NS / slicer->ns_per_weight);
        const uint64_t end_ns = MIN(track->now_ns + weight * slicer->ns_per_weight, MAX_TIME_NS);
        track->now_ns = MAX(track->now_ns, end_ns);
    }
}

static Bitset *find_parents(const CallTree *tree)
{
    Bitset *parents = bitset_new(tree_summary(tree)->invocations);
    for (InvocationId id = 0; id < parents->size; id++)
        if (tree_parent_of(tree, id) != NO_ID)
            bitset_add(parents, tree_parent_of(tree, id));
    return parents;
}

/* The watched calls during which their thread went on in another whole stack, as a coroutine's. */
static Bitset *find_suspended(const CallTree *tree)
{
    const TreeSummary *summary = tree_summary(tree);
    Bitset *suspended = bitset_new(summary->invocations);
    if (summary->probed_calls == 0)
        return suspended;
    g_autofree InvocationId *lasts = no_ids_new(summary->threads);
    g_autoptr(Bitset) cut = bitset_new(summary->invocations);
    for (InvocationId id = 0; id < summary->invocations; id++) {
        const InvocationId parent = tree_parent_of(tree, id);
        if (parent == NO_ID ? tree_site(tree, tree_site_of(tree, id))->flags & FRAME_CUT
                            : bitset_has(cut, parent))
            bitset_add(cut, id);
        if (bitset_has(cut, id) || tree_call_of(tree, id) == NO_ID)
            continue;
        InvocationId *last = &lasts[tree_thread_of(tree, id)];
        const InvocationId shared = tree_common_caller(tree, *last, id);
        for (InvocationId left = *last; left != NO_ID && (shared == NO_ID || left > shared);
             left = tree_parent_of(tree, left))
            if (tree_role_of(tree, left) == ROLE_FUNCTION &&
                tree_call(tree, left).flags & CALL_RETURNED &&
                tree_call(tree, left).end_ns > tree_call(tree, id).start_ns)
                bitset_add(suspended, left);
        *last = id;
    }
    return suspended;
}

/* Chooses the calls to lay out. Those outside the graph would stretch the callers of one request
 * over the whole trace, so they count only under a member that has no calls in it. */
static Bitset *find_evidence(const Graph *graph, const Bitset *pinned)
{
    const CallTree *tree = graph->tree;
    g_autoptr(Bitset) above_member = bitset_new(graph->members->size);
    BITSET_FOR_EACH(member, graph->members)
        for (InvocationId id = tree_parent_of(tree, member);
             id != NO_ID && !bitset_has(above_member, id); id = tree_parent_of(tree, id))
            bitset_add(above_member, id);

    Bitset *evidence = bitset_copy(graph->members);
    bitset_subtract(evidence, above_member);
    for (InvocationId id = 0; id < evidence->size; id++)
        if (tree_parent_of(tree, id) != NO_ID && bitset_has(evidence, tree_parent_of(tree, id)))
            bitset_add(evidence, id);
    bitset_unite(evidence, graph->members);
    bitset_unite(evidence, graph->hidden);
    BITSET_FOR_EACH(id, above_member)
        if (tree_role_of(tree, id) == ROLE_THREAD_START && !bitset_has(pinned, id))
            bitset_remove(evidence, id);
    return evidence;
}

void slices_visit(const Graph *graph, const Waiting *waiting, const Bitset *pinned,
                  const SliceVisitor *visitor)
{
    const CallTree *tree = graph->tree;
    const TreeSummary *summary = tree_summary(tree);
    const SampleUnit *unit = tree_sample_unit(tree);
    g_autofree Track *tracks = g_new0(Track, summary->threads);
    g_autoptr(Bitset) parents = find_parents(tree);
    g_autoptr(Bitset) open = bitset_new(summary->invocations);
    g_autoptr(Bitset) begun = bitset_new(summary->invocations);
    g_autoptr(Bitset) suspended = find_suspended(tree);
    g_autoptr(GArray) chain = ARRAY_OF(InvocationId);
    Slicer slicer = {graph,
                     waiting,
                     visitor,
                     parents,
                     open,
                     begun,
                     suspended,
                     chain,
                     .ns_per_weight = unit && g_str_equal(unit->unit, "nanoseconds") ? 1 : STEP_NS};

    g_autoptr(Bitset) evidence = find_evidence(graph, pinned);
    BITSET_FOR_EACH(id, evidence) {
        const TreeThreadId thread = tree_thread_of(tree, id);
        if (tree_call_of(tree, id) != NO_ID)
            show_stack(&slicer, &tracks[thread], id, tree_call(tree, id).start_ns);
        else if (tree_thread(tree, thread)->trace && tree_is_sampled(tree, id))
            show_sampled(&slicer, &tracks[thread], id);
        else if (!tree_thread(tree, thread)->trace && tree_ends_stack(tree, id))
            show_untimed(&slicer, &tracks[thread], id);
        progress_advance(id);
    }
    for (Track *track = tracks; track < tracks + summary->threads; track++) {
        track->now_ns = MAX(track->now_ns, track->sampled_until_ns);
        while (track->depth > 0)
            end_innermost(&slicer, track);
        g_free(track->open);
    }
}

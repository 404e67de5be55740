/* Events repeat when they have the same callers, act on the same object with the same result, and
 * hold locks alike. The end of an arrow is never folded, and nor is a long step. */
#include "graphsh/view/fold.h"
#include "graphsh/view/timeline.h"

#include <inttypes.h>

/* Equal texts get equal numbers. Takes the text over. */
static uint32_t intern(GHashTable *known, char *text)
{
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(known, text));
    if (number == 0)
        number = g_hash_table_size(known) + 1;
    g_hash_table_insert(known, text, GUINT_TO_POINTER(number));
    return number;
}

/* By step. The caller frees it. */
static uint32_t *find_keys(const Timeline *timeline)
{
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    uint32_t *keys = g_new(uint32_t, timeline->steps->len);
    for (StepId id = 0; id < timeline->steps->len; id++) {
        const LaneStep *step = timeline_step(timeline, id);
        const TreeSite *site = tree_site(timeline->tree, tree_site_of(timeline->tree, step->id));
        TreeCall call = tree_call(timeline->tree, step->id);
        keys[id] = intern(
            known, g_strdup_printf("%u %u %u %u %u %u %u %u %" PRId64 " %s",
                                   step_is_linked(step) || step->stands_alone ? id : NO_ID,
                                   step->caller == NO_ID ? 0 : keys[step->caller], site->function,
                                   site->flags, objects_of(timeline->objects, step->id),
                                   call.flags & (CALL_WAITED | CALL_BOUNDED), step->held_to == id,
                                   step->holds_open, call.role == ROLE_FUNCTION ? 0 : call.result,
                                   timeline_operation(timeline, step->id) ?: ""));
    }
    return keys;
}

static bool holds_end_in_their_round(const Timeline *timeline, const StepId *events,
                                     Repetition repetition)
{
    for (uint32_t i = 0; i < repetition.period * repetition.count; i++) {
        const LaneStep *step = timeline_step(timeline, events[i]);
        uint32_t last = (i / repetition.period + 1) * repetition.period - 1;
        if (step->hold != NO_ID && step->held_to > events[last])
            return false;
    }
    return true;
}

static bool is_above(const Timeline *timeline, StepId frame, StepId id)
{
    while (id != NO_ID && id > frame)
        id = timeline_step(timeline, id)->caller;
    return id == frame;
}

static void fold_into(const Timeline *timeline, StepId id, StepId drawn)
{
    LaneStep *step = timeline_step(timeline, id);
    step->is_folded = true;
    step->folded_into = drawn;
    const TreeCall call = tree_call(timeline->tree, step->id);
    timeline_step(timeline, drawn)->folded_ns += call.end_ns - call.start_ns;
}

/* A caller is part of a run if it begins with it, and the next round has a caller of its own. */
static StepId start_of_run(const Timeline *timeline, StepId before, StepId first, StepId again)
{
    for (;;) {
        StepId caller = timeline_step(timeline, first)->caller;
        if (caller == NO_ID || (before != NO_ID && caller <= before) ||
            is_above(timeline, caller, again))
            return first;
        first = caller;
    }
}

static void fold_lane(Timeline *timeline, const ViewLane *lane, const uint32_t *keys)
{
    const StepId *events = (const StepId *)lane->events->data;
    for (uint32_t at = 0; at < lane->events->len;) {
        Repetition found = fold_find_repetition(keys, events + at, lane->events->len - at);
        if (found.count == 1 || !holds_end_in_their_round(timeline, events + at, found)) {
            at++;
            continue;
        }
        uint32_t again = at + found.period;
        StepRun run = {
            start_of_run(timeline, at ? events[at - 1] : NO_ID, events[at], events[again]),
            events[again - 1], found.count};
        g_array_append_val(timeline->runs, run);
        for (uint32_t i = at; i < again; i++)
            timeline_step(timeline, events[i])->times = found.count;
        const uint32_t first = at;
        for (at += found.period * found.count; again < at; again++)
            fold_into(timeline, events[again], events[first + (again - first) % found.period]);
    }
}

void timeline_fold(Timeline *timeline)
{
    g_autofree uint32_t *keys = find_keys(timeline);
    for (LaneId lane = 0; lane < timeline->lanes->len; lane++)
        fold_lane(timeline, timeline_lane(timeline, lane), keys);
}

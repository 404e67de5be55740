#include "graphsh/requests/segmenter.h"

#include "graphsh/requests/cuts.h"

void segmenter_open(Segmenter *state, CallIndex begin, CallIndex head)
{
    state->current = (Segment){.begin = begin,
                               .head = head,
                               .take = head,
                               .anchor = NO_ID,
                               .around = evidence_request_around(state->evidence, begin),
                               .exchange = NO_ID,
                               .sole = open_tasks_sole(state->tasks, head),
                               .origin = {NO_ID, NO_ID, EDGE_NONE, false},
                               .queue = NO_ID,
                               .entries = {NO_ID, NO_ID},
                               .last_add = NO_ID,
                               .watched = NO_ID,
                               .tied = NO_ID};
    state->last_event = head;
    state->coroutine = 0;
    state->has_output = false;
}

static void append_segment(Segmenter *state, CallIndex end)
{
    state->current.end = end;
    state->current.is_locked_job = locked_jobs_holding(state->jobs, state->current.begin) != NULL;
    g_array_append_val(state->segments, state->current);
}

void segmenter_close(Segmenter *state, CallIndex end)
{
    const Segment *segment = &state->current;
    const bool was_told = !segment->continues && segment->exchange == NO_ID &&
                          segment->sole == NO_ID &&
                          state->calls->actions[segment->head] == ACTION_HAND_OFF_READ;
    const CallIndex again =
        was_told ? cuts_next_iteration(state->calls, segment->head, end) : NO_ID;
    if (again != NO_ID) {
        append_segment(state, again);
        segmenter_open(state, again, again);
    }
    append_segment(state, end);
}

void segmenter_cut_at(Segmenter *state, CallIndex at)
{
    if (at > state->current.begin) {
        segmenter_close(state, at);
        segmenter_open(state, at, at);
    }
}

void segmenter_cut_before(Segmenter *state, CallIndex head, bool continues)
{
    if (head > state->last_event) {
        const CallAction last = state->calls->actions[state->last_event];
        const bool follows_input = (last == ACTION_READ && state->current.sharers == 1) ||
                                   last == ACTION_HAND_OFF_READ || last == ACTION_WATCHED;
        const bool follows_poll = state->current.follows_poll;
        const CallIndex begin =
            cuts_between(state->loops, state->calls, state->last_event, head, !follows_input);
        segmenter_close(state, begin);
        segmenter_open(state, begin, head);
        state->current.continues = continues;
        state->current.follows_poll = follows_poll;
    }
    if (!continues)
        state->job_queue = NO_ID;
}

void segmenter_set_origin(Segmenter *state, InvocationId effect, EdgeKind kind)
{
    const CallTree *tree = state->evidence->tree;
    const Cause cause = causes_find(state->evidence->causes, effect);
    if (cause.cause != NO_ID && tree_call_of(tree, cause.cause) != NO_ID)
        state->current.origin = (SegmentEdge){effect, cause.cause, (uint8_t)kind, cause.inferred};
}

bool segmenter_moves_same(Segmenter *state, CallIndex at)
{
    const Segment *segment = &state->current;
    GArray *moved = state->moved;
    evidence_list_moved(state->evidence, segmenter_id_at(state, at), moved);
    if (moved->len != segment->sharers || g_array_index(moved, ExchangeId, 0) != segment->exchange)
        return false;
    return moved->len == 1 ||
           memcmp(moved->data, state->batch->data, moved->len * sizeof(ExchangeId)) == 0;
}

bool segmenter_is_enclosed(Segmenter *state, CallIndex at)
{
    if (state->current.exchange == NO_ID)
        return false;
    for (state->lookahead = MAX(state->lookahead, at); state->lookahead < state->thread_end;
         state->lookahead++) {
        const CallAction action = state->calls->actions[state->lookahead];
        if (action == ACTION_READ || action == ACTION_WRITE)
            return segmenter_moves_same(state, state->lookahead);
        if (action == ACTION_WAIT && segmenter_has_trait(state, state->lookahead, STACK_IDLE))
            break;
    }
    return false;
}

void segmenter_note_output(Segmenter *state, CallIndex at)
{
    const Segment *segment = &state->current;
    const bool is_deferred = segmenter_has_trait(state, at, STACK_DEFERRED);
    const bool is_first =
        segmenter_is_blank(state) && !state->has_output && segment->watched == NO_ID;
    const bool is_watched = state->calls->actions[at] == ACTION_WATCHED;
    const bool is_in_batch = segment->sharers > 1;
    const bool may_differ = is_deferred || is_in_batch || (is_watched && segment->is_unrelated);
    if (!is_first && !state->is_adding && may_differ &&
        ((is_watched && is_in_batch) || !segmenter_is_enclosed(state, at))) {
        segmenter_cut_before(state, at, true);
        state->current.is_deferred = is_deferred;
    }
    state->last_event = at;
    state->has_output |= !is_watched;
}

#include "graphsh/requests/goroutine_hand_offs.h"

#include "common/id_table.h"
#include "graphsh/requests/hand_offs.h"

/* BOUNDARY_SENDS_VALUE, BOUNDARY_TAKES_VALUE or 0. `wake` may be NO_ID. */
static uint32_t passing_of(const CallTree *tree, InvocationId wake)
{
    return wake == NO_ID || tree_role_of(tree, wake) != ROLE_FUTEX_WAKE
               ? 0
               : tree_call(tree, wake).boundary_flags &
                     (BOUNDARY_SENDS_VALUE | BOUNDARY_TAKES_VALUE);
}

GHashTable *goroutine_hand_offs_index(const Evidence *evidence)
{
    GHashTable *woken = id_table_new();
    const ThreadCalls *calls = evidence->calls;
    for (TreeThreadId thread = 0; thread < calls->threads; thread++) {
        if (!thread_is_goroutine(tree_thread(evidence->tree, thread)))
            continue;
        THREAD_FOR_EACH_CALL(at, calls, thread)
        {
            const InvocationId wake = causes_find(evidence->causes, calls->all[at].id).cause;
            if (passing_of(evidence->tree, wake))
                id_table_set(woken, wake, 0, calls->all[at].id);
        }
    }
    return woken;
}

static bool has_own_request(const Segmenter *state, CallIndex at)
{
    return open_tasks_sole(state->tasks, at) != NO_ID;
}

/* The invocation that has made a channel operation, or any other call of the runtime. */
static InvocationId caller_of(const Segmenter *state, CallIndex at)
{
    const CallTree *tree = state->evidence->tree;
    InvocationId id = segmenter_id_at(state, at);
    while (id != NO_ID &&
           g_str_has_prefix(tree_function(tree, tree_function_of(tree, id))->name, "runtime."))
        id = tree_parent_of(tree, id);
    return id;
}

/* Whether a call lies beneath a callee of the function in which its goroutine takes jobs, and that
 * callee had begun by `since`. */
static bool is_within_job(const Segmenter *state, CallIndex at, InvocationId since)
{
    InvocationId callee = NO_ID, id = caller_of(state, at);
    for (; id != NO_ID && id > state->job_loop; id = tree_parent_of(state->evidence->tree, id))
        callee = id;
    return id == state->job_loop && callee <= since && callee != NO_ID;
}

/* A worker that answers the sender whom it seemed to take its job from, did take that one's. */
static void confirm_take(Segmenter *state, InvocationId receiver)
{
    if (state->unsure_take == NO_ID || receiver == NO_ID)
        return;
    Segment *taker = state->unsure_take < state->segments->len
                         ? &g_array_index(state->segments, Segment, state->unsure_take)
                         : &state->current;
    const CallTree *tree = state->evidence->tree;
    if (taker->origin.kind == EDGE_PIPE &&
        tree_thread_of(tree, taker->origin.cause) == tree_thread_of(tree, receiver))
        taker->origin.inferred = false;
}

/* A worker that has passed a value on may take its next job from a channel's buffer, unseen.
 * `receiver` is the other goroutine's call, or NO_ID. */
static void note_passing_on(Segmenter *state, CallIndex at, InvocationId receiver)
{
    confirm_take(state, receiver);
    state->has_passed_on = state->job_loop != NO_ID && !has_own_request(state, at);
    state->last_event = at;
}

/* The sender was waiting with a value. If the channel has a buffer, the job that is taken is an
 * earlier sender's, so the edge is only inferred. */
static void note_take(Segmenter *state, CallIndex at)
{
    const InvocationId id = segmenter_id_at(state, at);
    const InvocationId sender = id_table_get(state->woken, id, 0);
    const bool is_job = !has_own_request(state, at) && !is_within_job(state, at, id);
    segmenter_cut_at(state, at);
    state->current.continues = !is_job;
    state->current.is_sent_back = !is_job && sender != NO_ID;
    if (is_job) {
        state->job_loop = caller_of(state, at);
        state->unsure_take = state->segments->len;
    }
    if (sender != NO_ID)
        state->current.origin = (SegmentEdge){id, sender, is_job ? EDGE_PIPE : EDGE_RETURN, is_job};
}

/* It waits for a descriptor of its own, and so hands nothing on as an event loop does. */
static void note_poll(Segmenter *state, CallIndex at)
{
    if (!has_own_request(state, at) && segmenter_has_trait(state, at, STACK_IDLE))
        segmenter_cut_at(state, at);
}

static void note_wait(Segmenter *state, CallIndex at)
{
    const CallTree *tree = state->evidence->tree;
    const InvocationId id = segmenter_id_at(state, at);
    const InvocationId wake = causes_find(state->evidence->causes, id).cause;
    const uint32_t passing = passing_of(tree, wake);
    if (tree_role_of(tree, id) == ROLE_POLL) {
        note_poll(state, at);
        return;
    }
    if (passing == BOUNDARY_TAKES_VALUE) {
        note_passing_on(state, at, wake);
        return;
    }
    hand_offs_note_wait(state, at);
    Segment *segment = &state->current;
    if (segment->origin.effect != id || !passing)
        return;
    segment->is_sent_back = segment->origin.kind == EDGE_RETURN;
    if (segment->origin.kind == EDGE_WAKE) {
        segment->origin.kind = EDGE_PIPE;
        state->unsure_take = NO_ID;
        state->job_loop = caller_of(state, at);
    }
}

bool goroutine_hand_offs_note(Segmenter *state, CallIndex at)
{
    const CallAction action = state->calls->actions[at];
    const uint32_t passing = passing_of(state->evidence->tree, segmenter_id_at(state, at));
    const bool seeks_work = passing == BOUNDARY_TAKES_VALUE ||
                            (action == ACTION_WAIT && segmenter_has_trait(state, at, STACK_IDLE));
    if (state->has_passed_on && !seeks_work &&
        !is_within_job(state, at, segmenter_id_at(state, at - 1))) {
        segmenter_cut_at(state, at);
        state->current.continues = state->current.may_be_next_job = true;
        state->unsure_take = NO_ID;
    }
    state->has_passed_on = false;
    if (action == ACTION_WAIT)
        note_wait(state, at);
    else if (passing == BOUNDARY_TAKES_VALUE)
        note_take(state, at);
    else if (passing)
        note_passing_on(state, at, id_table_get(state->woken, segmenter_id_at(state, at), 0));
    return action == ACTION_WAIT || passing;
}

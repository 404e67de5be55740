#include "graphsh/requests/hand_offs.h"

#include "graphsh/requests/queue_order.h"

/* A poll that returns within this had no need to wait. */
enum { QUICK_POLL_NS = 50000 };

/* The thread looks for more work, in the queue of `mutex` or with NO_ID in some other way. */
static void end_job(Segmenter *state, CallIndex at, ObjectId mutex)
{
    state->current.is_job = mutex != NO_ID && mutex == state->job_queue && state->has_worked &&
                            state->loops->queues[mutex] == QUEUE_SIGNALLED;
    state->job_queue = NO_ID;
    state->has_worked = false;
    segmenter_cut_at(state, at);
}

static void note_hold(Segmenter *state, CallIndex release, ObjectId mutex, QueueHoldKind kind)
{
    const QueueHold hold = {segmenter_id_at(state, release), mutex, kind};
    g_array_append_val(state->holds, hold);
    state->is_adding = false;
    if (kind == HOLD_ADDED)
        state->current.last_add = hold.release;
    else if (kind == HOLD_TOOK)
        state->current.queue = state->job_queue = mutex;
    state->last_event = release;
}

/* A thread may come by its first job unseen: under a lock of its own as it starts, or in a wait
 * that an attach found. Whether it has locked something other than the queue before it looks there.
 */
static bool has_done_first_job(const Segmenter *state, CallIndex at, ObjectId mutex)
{
    const ThreadCalls *calls = state->calls;
    if (state->current.begin != calls->first[tree_thread_of(calls->tree, calls->all[at].id)])
        return false;
    for (CallIndex other = state->last_event; other < at; other++)
        if (calls->actions[other] == ACTION_LOCK &&
            objects_of(state->evidence->objects, calls->all[other].id) != mutex)
            return true;
    return false;
}

/* A thread that has a request of its own open takes no other. */
static void note_queue_lock(Segmenter *state, CallIndex at, ObjectId mutex)
{
    const Segment *segment = &state->current;
    state->held_for[mutex] = 0;
    if (segmenter_has_trait(state, at, STACK_TAKES)) {
        if (open_tasks_sole(state->tasks, at) != NO_ID || segmenter_is_enclosed(state, at))
            return;
        if (!segmenter_is_blank(state) || segment->queue != NO_ID || segment->continues ||
            state->has_output || segment->watched != NO_ID || has_done_first_job(state, at, mutex))
            end_job(state, at, mutex);
        state->current.take = state->current.head = state->last_event = at;
        state->held_for[mutex] = STACK_TAKES;
    } else if (segmenter_has_trait(state, at, STACK_ADDS)) {
        segmenter_note_output(state, at);
        state->held_for[mutex] = STACK_ADDS;
        state->is_adding = true;
    } else if (state->loops->queues[mutex] == QUEUE_POLLED &&
               segmenter_has_trait(state, at, STACK_MAY_ADD)) {
        state->held_for[mutex] = STACK_ADDS;
    }
}

CallIndex hand_offs_pass_locks(Segmenter *state, CallIndex at)
{
    const ThreadCalls *calls = state->calls;
    const Objects *objects = state->evidence->objects;
    const uint8_t *queues = state->loops->queues;
    const CallIndex first = at;
    while (at < state->thread_end && thread_calls_is_lock_call(calls, at) &&
           queues[objects_of_non_wait(objects, calls->all[at].id)] == QUEUE_NONE)
        at++;
    state->has_worked |= at > first && state->job_queue != NO_ID;
    return at;
}

void hand_offs_note_lock(Segmenter *state, CallIndex at)
{
    const ObjectId mutex =
        objects_of_non_wait(state->evidence->objects, segmenter_id_at(state, at));
    state->has_worked |= mutex != state->job_queue && state->job_queue != NO_ID;
    if (state->loops->queues[mutex] == QUEUE_NONE)
        return;
    if (state->calls->actions[at] == ACTION_LOCK) {
        note_queue_lock(state, at, mutex);
    } else if (state->held_for[mutex]) {
        note_hold(state, at, mutex, state->held_for[mutex] == STACK_ADDS ? HOLD_ADDED : HOLD_TOOK);
        state->held_for[mutex] = 0;
    }
}

/* A thread that was handed a ready descriptor may look for itself before it reads. */
static bool only_checks(const Segmenter *state, CallIndex at)
{
    if (!segmenter_was_handed_work(state) || state->has_output ||
        state->calls->actions[state->current.head] == ACTION_HAND_OFF_READ)
        return false;
    const TreeCall poll = thread_calls_get(state->calls, at);
    return poll.result > 0 && poll.end_ns - poll.start_ns < QUICK_POLL_NS && poll.object == 0;
}

/* Another thread may have done a part of the work, and be giving it back. */
static void note_return(Segmenter *state, CallIndex at)
{
    if (causes_find(state->evidence->causes, segmenter_id_at(state, at)).cause == NO_ID ||
        at == state->current.begin)
        return;
    segmenter_cut_at(state, at);
    state->current.continues = true;
    segmenter_set_origin(state, segmenter_id_at(state, at), EDGE_RETURN);
}

void hand_offs_note_wait(Segmenter *state, CallIndex at)
{
    const InvocationId id = segmenter_id_at(state, at);
    const Role role = tree_role_of(state->evidence->tree, id);
    const ObjectId mutex = objects_mutex_of(state->evidence->objects, id);
    const bool is_in_request = role != ROLE_POLL && open_tasks_sole(state->tasks, at) != NO_ID;
    if (!segmenter_has_trait(state, at, STACK_IDLE) || is_in_request) {
        /* An adder that waits has added already, unless it is waiting for room. */
        if (mutex != NO_ID && state->held_for[mutex] == STACK_ADDS &&
            !segmenter_has_trait(state, at, STACK_ADDS)) {
            note_hold(state, at, mutex, HOLD_ADDED);
            state->held_for[mutex] = 0;
        }
        note_return(state, at);
    } else if (role != ROLE_POLL || !only_checks(state, at)) {
        end_job(state, at, role == ROLE_SEM_WAIT ? state->job_queue : mutex);
        segmenter_set_origin(state, id, EDGE_WAKE);
        state->current.follows_poll = role == ROLE_POLL;
        if (mutex != NO_ID) {
            note_hold(state, at, mutex, HOLD_FOUND_EMPTY);
            state->held_for[mutex] = STACK_TAKES;
        }
    }
}

static bool is_whole_message(const Channels *channels, InvocationId read)
{
    uint32_t count;
    const Delivery *delivery = channels_deliveries(channels, read, &count);
    if (count != 1 || channels_end(channels, channels_end_of(channels, read))->kind != CHANNEL_PIPE)
        return false;
    channels_deliveries(channels, delivery->write, &count);
    return count == 1;
}

void hand_offs_note_read(Segmenter *state, CallIndex at)
{
    if (!segmenter_has_trait(state, at, STACK_IDLE)) {
        note_return(state, at);
        return;
    }
    const Segment *segment = &state->current;
    if (!segmenter_is_blank(state) || segment->continues || segment->origin.kind != EDGE_NONE ||
        segment->queue != NO_ID || state->has_output)
        segmenter_cut_before(state, at, false);
    state->current.head = state->last_event = at;
    state->current.sole = open_tasks_sole(state->tasks, at);
    segmenter_set_origin(state, segmenter_id_at(state, at),
                         is_whole_message(state->evidence->channels, segmenter_id_at(state, at))
                             ? EDGE_PIPE
                             : EDGE_WAKE);
}

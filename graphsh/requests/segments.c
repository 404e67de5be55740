#include "graphsh/requests/segments.h"

#include "graphsh/model/context_pointers.h"
#include "graphsh/requests/cuts.h"
#include "graphsh/requests/open_tasks.h"
#include "graphsh/requests/queue_order.h"

/* A poll that returns within this had no need to wait. */
enum { QUICK_POLL_NS = 50000 };

typedef struct {
    const Evidence *evidence;
    const ThreadCalls *calls;
    const Loops *loops;
    OpenTasks *tasks;
    GArray *segments, *holds; /* Segment, QueueHold */
    GArray *moved, *batch; /* ExchangeId: a call's, and the current segment's if it has several */
    ExchangeId *first_on_end; /* by end, or NO_ID */
    uint8_t *held_for;        /* by a queue's mutex: the StackTraits of the hold in progress */

    /* The rest is of the thread in hand. */
    Segment current;
    CallIndex thread_end;
    CallIndex last_event;       /* the last call that must stay in the current segment */
    CallIndex lookahead;        /* the next transfer or idle wait, once that has been looked for */
    ContextPointerId coroutine; /* of the current segment, or 0 while none is known */
    ObjectId job_queue;         /* from which it took the work in hand, or NO_ID */
    bool has_worked;            /* since then, on more than that queue */
    bool is_adding;             /* it holds the mutex of a queue that it adds to */
    bool has_output;            /* the current segment has handed something on */
} Segmenter;

static InvocationId id_at(const Segmenter *state, CallIndex at)
{
    return state->calls->all[at].id;
}

static bool has_trait(const Segmenter *state, CallIndex at, StackTraits traits)
{
    return loops_has(state->loops, state->calls, at, traits);
}

static void open_segment(Segmenter *state, CallIndex begin, CallIndex head)
{
    state->current = (Segment){.begin = begin,
                               .head = head,
                               .take = head,
                               .anchor = NO_ID,
                               .exchange = NO_ID,
                               .sole = open_tasks_sole(state->tasks, id_at(state, head)),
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
    g_array_append_val(state->segments, state->current);
}

/* Calls that it made for later work, without a sign, become a segment that nothing leads to. */
static void close_segment(Segmenter *state, CallIndex end)
{
    const Segment *segment = &state->current;
    const bool was_told = !segment->continues && segment->exchange == NO_ID &&
                          segment->sole == NO_ID &&
                          state->calls->actions[segment->head] == ACTION_HAND_OFF_READ;
    const CallIndex again =
        was_told ? cuts_next_iteration(state->calls, segment->head, end) : NO_ID;
    if (again != NO_ID) {
        append_segment(state, again);
        open_segment(state, again, again);
    }
    append_segment(state, end);
}

/* Begins a segment exactly at a call. */
static void cut_at(Segmenter *state, CallIndex at)
{
    if (at > state->current.begin) {
        close_segment(state, at);
        open_segment(state, at, at);
    }
}

static bool has_open_request(const Segmenter *state, CallIndex at)
{
    const ExchangeId exchange = state->current.exchange;
    const RequestId id = exchange == NO_ID ? NO_ID : state->evidence->request_of[exchange];
    return id != NO_ID && request_is_open_at(&state->evidence->requests[id], id_at(state, at));
}

/* Begins a segment with the calls that lead up to `head`. What follows a read is for what was
 * read, unless that was a batch; what follows anything else is for the next work. */
static void cut_before(Segmenter *state, CallIndex head, bool continues)
{
    if (head > state->last_event) {
        const CallAction last = state->calls->actions[state->last_event];
        const bool follows_input = (last == ACTION_READ && state->current.sharers == 1) ||
                                   last == ACTION_HAND_OFF_READ || last == ACTION_WATCHED;
        const bool follows_poll = state->current.follows_poll;
        const CallIndex begin =
            cuts_between(state->loops, state->calls, state->last_event, head, !follows_input);
        close_segment(state, begin);
        open_segment(state, begin, head);
        state->current.continues = continues;
        state->current.follows_poll = follows_poll;
    }
    if (!continues)
        state->job_queue = NO_ID;
}

static void set_origin(Segmenter *state, InvocationId effect, EdgeKind kind)
{
    const CallTree *tree = state->evidence->tree;
    const Cause cause = causes_find(state->evidence->causes, effect);
    if (cause.cause != NO_ID && tree_call_of(tree, cause.cause) != NO_ID)
        state->current.origin = (SegmentEdge){effect, cause.cause, (uint8_t)kind, cause.inferred};
}

/* Whether nothing shows yet what the current segment is for. */
static bool is_blank(const Segmenter *state)
{
    return state->current.exchange == NO_ID && !state->current.is_unrelated;
}

static bool was_handed_work(const Segmenter *state)
{
    return is_blank(state) &&
           (state->current.origin.kind != EDGE_NONE || state->current.queue != NO_ID);
}

/* Leaves the exchanges of the call in `state->moved`. */
static bool moves_same_exchanges(Segmenter *state, CallIndex at)
{
    const Segment *segment = &state->current;
    GArray *moved = state->moved;
    evidence_list_moved(state->evidence, id_at(state, at), moved);
    if (moved->len != segment->sharers || g_array_index(moved, ExchangeId, 0) != segment->exchange)
        return false;
    return moved->len == 1 ||
           memcmp(moved->data, state->batch->data, moved->len * sizeof(ExchangeId)) == 0;
}

/* Whether a call lies between two transfers of the same exchanges, with no idle wait. */
static bool is_enclosed(Segmenter *state, CallIndex at)
{
    if (state->current.exchange == NO_ID)
        return false;
    for (state->lookahead = MAX(state->lookahead, at); state->lookahead < state->thread_end;
         state->lookahead++) {
        const CallAction action = state->calls->actions[state->lookahead];
        if (action == ACTION_READ || action == ACTION_WRITE)
            return moves_same_exchanges(state, state->lookahead);
        if (action == ACTION_WAIT && has_trait(state, state->lookahead, STACK_IDLE))
            break;
    }
    return false;
}

/* A call that shows what its segment is for. */
static void note_head(Segmenter *state, CallIndex at, bool is_output)
{
    const Segment *segment = &state->current;
    const bool is_deferred = is_output && has_trait(state, at, STACK_DEFERRED);
    const bool has_own_work = segment->watched != NO_ID ||
                              (state->has_output && !segment->follows_poll) || segment->continues ||
                              (segment->origin.kind == EDGE_WAKE &&
                               state->calls->actions[segment->head] == ACTION_HAND_OFF_READ);
    if (!is_blank(state) || (!is_output && has_own_work) ||
        (is_deferred && (state->has_output || segment->watched != NO_ID)))
        cut_before(state, at, is_output);
    state->current.head = state->last_event = at;
    state->current.is_deferred = is_deferred;
    state->current.follows_poll = false;
    state->current.sole = open_tasks_sole(state->tasks, id_at(state, at));
    state->coroutine = tree_coroutine_of(state->evidence->tree, id_at(state, at));
}

static void note_transfer(Segmenter *state, CallIndex at)
{
    const InvocationId id = id_at(state, at);
    if (!moves_same_exchanges(state, at)) {
        note_head(state, at, state->calls->actions[at] == ACTION_WRITE);
        state->current.exchange = g_array_index(state->moved, ExchangeId, 0);
        state->current.sharers = state->moved->len;
        if (state->moved->len > 1)
            g_array_append_vals(g_array_set_size(state->batch, 0), state->moved->data,
                                state->moved->len);
    }
    state->current.anchor = id;
    state->last_event = at;
    FOR_EACH(ExchangeId, exchange, state->moved)
        open_tasks_note(state->tasks, id, *exchange, state->moved->len == 1);
}

/* A connect is for the first exchange on its connection. */
static void note_connect(Segmenter *state, CallIndex at)
{
    const ExchangeId exchange =
        state->first_on_end[channels_end_of(state->evidence->channels, id_at(state, at))];
    if (exchange == NO_ID || exchange == state->current.exchange ||
        exchanges_get(state->evidence->exchanges, exchange)->is_incoming)
        return;
    note_head(state, at, true);
    state->current.exchange = exchange;
    state->current.sharers = 1;
}

/* A thread that accepts, or looks in vain at another client's connection, has turned to other
 * things. In the middle of work, a probe of its own connection or of one to another server
 * shows nothing. */
static void note_unrelated(Segmenter *state, CallIndex at)
{
    const Evidence *evidence = state->evidence;
    if (state->calls->actions[at] == ACTION_EMPTY_READ) {
        const EndId end = channels_end_of(evidence->channels, id_at(state, at));
        const ExchangeId first = state->first_on_end[end];
        const bool is_client =
            first == NO_ID ? channels_end(evidence->channels, end)->opening != OPENED_BY_ACCEPT
                           : !exchanges_get(evidence->exchanges, first)->is_incoming;
        const RequestId sole = open_tasks_sole(state->tasks, id_at(state, at));
        const bool only_polled = state->current.follows_poll && sole == NO_ID;
        if ((is_client && !only_polled && !state->current.is_unrelated) || was_handed_work(state) ||
            (sole != NO_ID && evidence->requests[sole].connection == end) ||
            (has_open_request(state, at) &&
             exchanges_get(evidence->exchanges, state->current.exchange)->end == end))
            return;
    }
    note_head(state, at, false);
    state->current.is_unrelated = true;
}

/* A control message, and what led up to it, is no part of the work that comes next. */
static void note_control_write(Segmenter *state, CallIndex at)
{
    const Segment *segment = &state->current;
    if (is_blank(state) && !was_handed_work(state) && !segment->continues &&
        segment->watched == NO_ID && segment->sole == NO_ID && segment->follows_poll) {
        note_head(state, at, false);
        state->current.is_unrelated = true;
    } else if (!is_blank(state)) {
        state->last_event = at;
    }
}

/* A hand-off or watched function stays with the work before it, unless it is a loop head or may be
 * for only one request of a batch. */
static void note_output(Segmenter *state, CallIndex at)
{
    const Segment *segment = &state->current;
    const bool is_deferred = has_trait(state, at, STACK_DEFERRED);
    const bool is_first = is_blank(state) && !state->has_output && segment->watched == NO_ID;
    const bool is_watched = state->calls->actions[at] == ACTION_WATCHED;
    const bool is_in_batch = segment->sharers > 1;
    const bool may_differ = is_deferred || is_in_batch || (is_watched && segment->is_unrelated);
    if (!is_first && !state->is_adding && may_differ &&
        ((is_watched && is_in_batch) || !is_enclosed(state, at))) {
        cut_before(state, at, true);
        state->current.is_deferred = is_deferred;
    }
    state->last_event = at;
    state->has_output |= !is_watched;
}

static void note_watched(Segmenter *state, CallIndex at)
{
    if (state->current.watched == NO_ID || state->has_output)
        note_output(state, at);
    if (state->current.watched == NO_ID) {
        const Tie tie = ties_of_call(state->evidence->ties, id_at(state, at));
        state->current.watched = id_at(state, at);
        if (tie.count > 0 && tie.is_sure)
            state->current.tied = state->evidence->request_of[tie.candidates[0]];
    }
    state->last_event = at;
}

/* The thread looks for more work, in the queue of `mutex` or with NO_ID in some other way. */
static void end_job(Segmenter *state, CallIndex at, ObjectId mutex)
{
    state->current.is_job = mutex != NO_ID && mutex == state->job_queue && state->has_worked &&
                            state->loops->queues[mutex] == QUEUE_SIGNALLED;
    state->job_queue = NO_ID;
    state->has_worked = false;
    cut_at(state, at);
}

static void note_hold(Segmenter *state, CallIndex release, ObjectId mutex, QueueHoldKind kind)
{
    const QueueHold hold = {id_at(state, release), mutex, kind};
    g_array_append_val(state->holds, hold);
    state->is_adding = false;
    if (kind == HOLD_ADDED)
        state->current.last_add = hold.release;
    else if (kind == HOLD_TOOK)
        state->current.queue = state->job_queue = mutex;
    state->last_event = release;
}

/* A thread that has a request of its own open takes no other. */
static void note_queue_lock(Segmenter *state, CallIndex at, ObjectId mutex)
{
    const Segment *segment = &state->current;
    state->held_for[mutex] = 0;
    if (has_trait(state, at, STACK_TAKES)) {
        if (open_tasks_sole(state->tasks, id_at(state, at)) != NO_ID || is_enclosed(state, at))
            return;
        if (!is_blank(state) || segment->queue != NO_ID || segment->continues ||
            state->has_output || segment->watched != NO_ID)
            end_job(state, at, mutex);
        state->current.take = state->current.head = state->last_event = at;
        state->held_for[mutex] = STACK_TAKES;
    } else if (has_trait(state, at, STACK_ADDS)) {
        note_output(state, at);
        state->held_for[mutex] = STACK_ADDS;
        state->is_adding = true;
    } else if (state->loops->queues[mutex] == QUEUE_POLLED && has_trait(state, at, STACK_MAY_ADD)) {
        state->held_for[mutex] = STACK_ADDS;
    }
}

static void note_lock_call(Segmenter *state, CallIndex at)
{
    const ObjectId mutex = objects_of(state->evidence->objects, id_at(state, at));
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
    if (!was_handed_work(state) || state->has_output ||
        state->calls->actions[state->current.head] == ACTION_HAND_OFF_READ)
        return false;
    const TreeCall poll = thread_calls_get(state->calls, at);
    return poll.result > 0 && poll.end_ns - poll.start_ns < QUICK_POLL_NS && poll.object == 0;
}

/* Another thread may have done a part of the work, and be giving it back. */
static void note_return(Segmenter *state, CallIndex at)
{
    if (causes_find(state->evidence->causes, id_at(state, at)).cause == NO_ID ||
        at == state->current.begin)
        return;
    cut_at(state, at);
    state->current.continues = true;
    set_origin(state, id_at(state, at), EDGE_RETURN);
}

static void note_wait(Segmenter *state, CallIndex at)
{
    const InvocationId id = id_at(state, at);
    const Role role = tree_role_of(state->evidence->tree, id);
    const ObjectId mutex = objects_mutex_of(state->evidence->objects, id);
    const bool is_in_request = role != ROLE_POLL && open_tasks_sole(state->tasks, id) != NO_ID;
    if (!has_trait(state, at, STACK_IDLE) || is_in_request) {
        /* An adder that waits has added already, unless it is waiting for room. */
        if (mutex != NO_ID && state->held_for[mutex] == STACK_ADDS &&
            !has_trait(state, at, STACK_ADDS)) {
            note_hold(state, at, mutex, HOLD_ADDED);
            state->held_for[mutex] = 0;
        }
        note_return(state, at);
    } else if (role != ROLE_POLL || !only_checks(state, at)) {
        end_job(state, at, role == ROLE_SEM_WAIT ? state->job_queue : mutex);
        set_origin(state, id, EDGE_WAKE);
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

static void note_hand_off_read(Segmenter *state, CallIndex at)
{
    if (!has_trait(state, at, STACK_IDLE)) {
        note_return(state, at);
        return;
    }
    const Segment *segment = &state->current;
    if (!is_blank(state) || segment->continues || segment->origin.kind != EDGE_NONE ||
        segment->queue != NO_ID || state->has_output)
        cut_before(state, at, false);
    state->current.head = state->last_event = at;
    state->current.sole = open_tasks_sole(state->tasks, id_at(state, at));
    set_origin(state, id_at(state, at),
               is_whole_message(state->evidence->channels, id_at(state, at)) ? EDGE_PIPE
                                                                             : EDGE_WAKE);
}

/* Only some calls tell their coroutine. The others go with those by the call tree. */
static void note_coroutine(Segmenter *state, CallIndex at)
{
    const ContextPointerId coroutine = tree_coroutine_of(state->evidence->tree, id_at(state, at));
    if (coroutine == 0 || coroutine == state->coroutine)
        return;
    if (state->coroutine != 0)
        cut_before(state, at, false);
    state->coroutine = coroutine;
    state->current.sole = open_tasks_sole(state->tasks, id_at(state, at));
}

static void note_call(Segmenter *state, CallIndex at)
{
    const CallAction action = state->calls->actions[at];
    if (action == ACTION_LOCK || action == ACTION_UNLOCK) {
        note_lock_call(state, at);
        return;
    }
    if (action == ACTION_PIPE_WRITE || action == ACTION_EVENTFD_WRITE || action == ACTION_SIGNAL ||
        action == ACTION_WATCHED)
        note_coroutine(state, at);
    state->has_worked |= action != ACTION_WAIT && action != ACTION_SIGNAL &&
                         tree_role_of(state->evidence->tree, id_at(state, at)) != ROLE_SAMPLE;
    switch (action) {
    case ACTION_WAIT:
        note_wait(state, at);
        break;
    case ACTION_HAND_OFF_READ:
        note_hand_off_read(state, at);
        break;
    case ACTION_READ:
    case ACTION_WRITE:
        note_transfer(state, at);
        break;
    case ACTION_CONNECT:
        note_connect(state, at);
        break;
    case ACTION_ACCEPT:
    case ACTION_EMPTY_READ:
        note_unrelated(state, at);
        break;
    case ACTION_EMPTY_WRITE:
        note_control_write(state, at);
        break;
    case ACTION_PIPE_WRITE:
    case ACTION_START:
        note_output(state, at);
        break;
    case ACTION_WATCHED:
        note_watched(state, at);
        break;
    case ACTION_SIGNAL:
    case ACTION_EVENTFD_WRITE:
        if (state->has_output || action == ACTION_EVENTFD_WRITE)
            state->last_event = at;
        break;
    default:
        break;
    }
}

static void segment_thread(Segmenter *state, TreeThreadId thread)
{
    const CallIndex first = state->calls->first[thread];
    state->thread_end = state->calls->first[thread + 1];
    if (first == state->thread_end)
        return;
    state->job_queue = NO_ID;
    state->is_adding = false;
    open_segment(state, first, first);
    set_origin(state, tree_root_of(state->evidence->tree, id_at(state, first)), EDGE_START);
    THREAD_FOR_EACH_CALL(at, state->calls, thread)
    note_call(state, at);
    close_segment(state, state->thread_end);
}

static ExchangeId *list_first_exchanges(const Evidence *evidence)
{
    ExchangeId *first = no_ids_new(channels_count(evidence->channels));
    for (ExchangeId id = exchanges_count(evidence->exchanges); id-- > 0;)
        first[exchanges_get(evidence->exchanges, id)->end] = id;
    return first;
}

Segments segments_find(const Evidence *evidence, const Loops *loops)
{
    g_autoptr(OpenTasks) tasks = open_tasks_new(evidence);
    g_autoptr(GArray) holds = ARRAY_OF(QueueHold);
    g_autoptr(GArray) moved = ARRAY_OF(ExchangeId);
    g_autoptr(GArray) batch = ARRAY_OF(ExchangeId);
    g_autofree ExchangeId *first_on_end = list_first_exchanges(evidence);
    g_autofree uint8_t *held_for = g_new0(uint8_t, objects_count(evidence->objects));
    Segmenter state = {.evidence = evidence,
                       .calls = evidence->calls,
                       .loops = loops,
                       .tasks = tasks,
                       .segments = ARRAY_OF(Segment),
                       .holds = holds,
                       .moved = moved,
                       .batch = batch,
                       .first_on_end = first_on_end,
                       .held_for = held_for};
    Segments segments = {.first = g_new0(SegmentId, evidence->calls->threads + 1),
                         .calls = evidence->calls};
    for (TreeThreadId thread = 0; thread < evidence->calls->threads; thread++) {
        segment_thread(&state, thread);
        segments.count = segments.first[thread + 1] = state.segments->len;
    }
    segments.all = (Segment *)g_array_free(state.segments, false);
    queue_order_play(&segments, holds, loops);
    return segments;
}

void segments_clear(Segments *segments)
{
    g_free(segments->all);
    g_free(segments->first);
}

/* The state of the third pass as it goes through one thread's calls, and the ways to cut them. */
#pragma once

#include "graphsh/model/context_pointers.h"
#include "graphsh/requests/open_tasks.h"
#include "graphsh/requests/segment.h"
#include "graphsh/requests/stack_traits.h"

typedef struct {
    const Evidence *evidence;
    const ThreadCalls *calls;
    const Loops *loops;
    const LockedJobs *jobs;
    uint32_t next_job; /* the first of those that has yet to begin */
    OpenTasks *tasks;
    GArray *segments, *holds; /* Segment, QueueHold */
    GArray *moved, *batch; /* ExchangeId: a call's, and the current segment's if it has several */
    ExchangeId *first_on_end; /* by end, or NO_ID */
    uint8_t *held_for;        /* by a queue's mutex: the StackTraits of the hold in progress */
    GHashTable *woken;        /* see goroutine_hand_offs.h */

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
    bool has_woken;             /* it has woken a thread since its last watched function */
    InvocationId job_loop;      /* in which a goroutine last took a job from a channel, or NO_ID */
    SegmentId unsure_take;      /* in which it took that job, if the edge is inferred; else NO_ID */
    bool has_passed_on;         /* its last call sent a value on a channel */
} Segmenter;

static inline InvocationId segmenter_id_at(const Segmenter *state, CallIndex at)
{
    return state->calls->all[at].id;
}

static inline bool segmenter_has_trait(const Segmenter *state, CallIndex at, StackTraits traits)
{
    return loops_has(state->loops, state->calls, at, traits);
}

/* Whether nothing shows yet what the current segment is for. */
static inline bool segmenter_is_blank(const Segmenter *state)
{
    return state->current.exchange == NO_ID && !state->current.is_unrelated;
}

static inline bool segmenter_was_handed_work(const Segmenter *state)
{
    return segmenter_is_blank(state) &&
           (state->current.origin.kind != EDGE_NONE || state->current.queue != NO_ID);
}

void segmenter_open(Segmenter *state, CallIndex begin, CallIndex head);

/* Calls that it made for later work, without a sign, become a segment that nothing leads to. */
void segmenter_close(Segmenter *state, CallIndex end);

/* Begins a segment exactly at a call. */
void segmenter_cut_at(Segmenter *state, CallIndex at);

/* Begins a segment with the calls that lead up to `head`. What follows a read is for what was
 * read, unless that was a batch; what follows anything else is for the next work. */
void segmenter_cut_before(Segmenter *state, CallIndex head, bool continues);

void segmenter_set_origin(Segmenter *state, InvocationId effect, EdgeKind kind);

/* Leaves the exchanges of the call in `state->moved`. */
bool segmenter_moves_same(Segmenter *state, CallIndex at);

/* Whether a call lies between two transfers of the same exchanges, with no idle wait. */
bool segmenter_is_enclosed(Segmenter *state, CallIndex at);

/* A hand-off or watched function stays with the work before it, unless it is a loop head or may be
 * for only one request of a batch. */
void segmenter_note_output(Segmenter *state, CallIndex at);

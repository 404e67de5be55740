/* The state of attribute_calls(), shared by the files that each deal with one kind of call. */
#pragma once

#include "graphsh/requests/contacts.h"
#include "graphsh/requests/queues.h"
#include "graphsh/requests/rounds.h"
#include "graphsh/requests/seams.h"

/* One thread, at the moment reached. */
typedef struct {
    StintId stint;           /* NO_ID before its first call */
    InvocationId unfinished; /* a call that counts when it returns, or NO_ID */
    InvocationId last_wait;  /* or NO_ID */
    Place idle_place;        /* where it last waited for work, or NO_ID */
    Place pickup_place;      /* where it last read a hand-off, or NO_ID */
    Place lock_place;        /* where it last locked, or NO_ID */
    ObjectId semaphore;      /* that its last call waited on for work, or NO_ID */
    QueueEntry taken;        /* by its stint; the release is NO_ID if nothing was */
    bool is_polling;
    bool is_free;    /* it may have finished with its request, which is yet to be answered */
    bool has_served; /* it has had a request */
    bool has_worked, has_polled; /* since it took from a queue */
} Worker;

/* What an end of a connection is in use for. */
typedef struct {
    RequestId request;                                                 /* or NO_ID */
    StintId stint;                                                     /* that used it last */
    enum { TIE_ANSWERED, TIE_CONNECTED, TIE_ASKED, TIE_SHARED } state; /* of a client's end */
} Tie;

typedef struct {
    const CallTree *tree;
    const Turns *exchanges;
    const Channels *channels;
    const Causes *causes;
    const Objects *objects;
    Stints *stints;
    Queues *queues;
    Contacts *contacts;
    Rounds *rounds;
    Seams seams;
    Worker *workers;  /* by thread */
    Tie *ties;        /* by end */
    StintId *latest;  /* by request: the last stint that was given it, or NO_ID */
    Bitset *answered; /* requests */
} Attribution;

/* A call, with what every rule needs to know of it. */
typedef struct {
    InvocationId id;
    TreeCall call;
    Place place;
    Worker *worker;
} Step;

/* Good until a stint is begun. */
static inline Stint *current_stint(const Attribution *state, const Step *step)
{
    return stints_get(state->stints, step->worker->stint);
}

/* `request`, or NO_ID if it is that or has been answered. */
static inline RequestId if_unanswered(const Attribution *state, RequestId request)
{
    return request == NO_ID || bitset_has(state->answered, request) ? NO_ID : request;
}

static inline RequestId request_in_hand(const Attribution *state, const Step *step)
{
    return if_unanswered(state, current_stint(state, step)->request);
}

/* The unanswered request that an earlier call was made for, or NO_ID. */
RequestId request_behind(const Attribution *state, InvocationId id);

/* The link from an invocation's cause, or NO_LINK. */
Link link_from_cause(const Attribution *state, InvocationId effect);

/* Gives the thread's calls from `first` on to a new stint. */
Stint *begin_stint(Attribution *state, const Step *step, InvocationId first, RequestId request,
                   Link origin);

/* Puts a stint for another request in the place of one, which may be any thread's. */
Stint *reassign_stint(Attribution *state, StintId id, RequestId request);

/* The thread's last wait, if that is in its stint and it has used no channel since; else NO_ID. */
InvocationId recent_wait(const Attribution *state, const Step *step);

/* waits.c */
void foresee_pollers(Attribution *state);
void note_lock(Attribution *state, const Step *step);
void note_release(Attribution *state, const Step *step, ObjectId mutex);
void note_signal(Attribution *state, const Step *step);
void note_condition_wait(Attribution *state, const Step *step);
void note_wait_end(Attribution *state, const Step *step);

/* transfers.c */
void note_channel_use(Attribution *state, const Step *step, EndId end);

/* Work queues, as their mutexes show them. A mutex guards a queue if idle threads wait with it, or
 * keep coming back to it. They take where they lock before waiting, and others add where they lock
 * and signal. That a queue is first in, first out is a supposition.
 *
 * Most of this is learned as it happens, so calls must be reported in time order. */
#pragma once

#include "graphsh/requests/stints.h"

typedef struct Queues Queues;

typedef struct {
    RequestId request;    /* or NO_ID: work for no request waits its turn too */
    InvocationId release; /* of the mutex, with the entry in place */
    bool is_guess;        /* nobody has yet been seen to signal for this queue */
} QueueEntry;

/* `answered` has the requests that need no more work, and is kept up to date by the caller. */
Queues *queues_new(const Stints *stints, const Objects *objects, const Bitset *answered);
void queues_free(Queues *queues);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Queues, queues_free)

void queues_note_lock(Queues *queues, ObjectId mutex, InvocationId lock, Place place);
/* These two are for calls made in `stint`. Each returns whether it added an entry. */
bool queues_note_release(Queues *queues, ObjectId mutex, InvocationId release, const Stint *stint);
bool queues_note_signal(Queues *queues, ObjectId signalled, InvocationId signal,
                        const Stint *stint);

/* The holder of the mutex found nothing to do, and waits on the condition. */
void queues_note_empty(Queues *queues, ObjectId mutex, ObjectId condition);
/* Its holder is looking for work: after waiting on `semaphore`, or with NO_ID, again and again. */
void queues_note_taker(Queues *queues, ObjectId mutex, ObjectId semaphore);

/* The same as with NO_ID, for one that will come to look from that place. */
void queues_foresee_taker(Queues *queues, ObjectId mutex, Place place);

bool queues_are_taken_at(const Queues *queues, Place place);
/* Whether idle threads wait on it. */
bool queues_use_condition(const Queues *queues, ObjectId condition);

/* For the holder of the mutex, which `waker` woke, or else NO_ID. False if there is nothing. */
bool queues_take(Queues *queues, ObjectId mutex, RequestId waker, QueueEntry *entry);

/* A thread that was supposed to have taken `mistaken` has turned out to work for `actual`. Gives
 * the entry of that, if it was in the same queue. */
bool queues_correct(Queues *queues, ObjectId mutex, const QueueEntry *mistaken, RequestId actual,
                    QueueEntry *entry);

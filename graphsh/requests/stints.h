/* A stint is a run of one thread's calls that serves one request, or none. Each says where it had
 * its request from, so the stints between a request's read and its reply form a path. */
#pragma once

#include "graphsh/causes/waits.h"
#include "graphsh/requests/turns.h"

typedef uint32_t StintId;

#define NO_LINK ((Link){.effect = NO_ID, .cause = NO_ID})

typedef struct {
    InvocationId first, last; /* `first` is NO_ID if a later stint has taken all its calls */
    RequestId request;        /* or NO_ID. Only a supposition, unless the stint is certain */
    Link origin;              /* the hand-off that began it, or NO_LINK */
    StintId continues;        /* its thread's stint that waited for that hand-off, or NO_ID */
    StintId earlier;          /* the stint that was given the same request before, or NO_ID */
    ObjectId queue;           /* the mutex under which it took its request, or NO_ID */
    InvocationId anchor;      /* its last read, write or other use of a channel, or NO_ID */
    bool is_certain;          /* it read or wrote for its request */
    bool is_errand;           /* it took its request from a queue, worked, and came back for more */
    bool is_polling;          /* its thread was woken by a poll, and has accepted nothing since */
} Stint;

/* A whole stack, by a number that no other trace uses. */
typedef uint32_t Place;

typedef struct {
    const CallTree *tree;
    InvocationId *next_call;  /* by invocation: its thread's next recorded call, or NO_ID */
    StintId *of_call;         /* by invocation; NO_ID until the call is added */
    Bitset *repeats;          /* calls that a stint made for a later request than its own */
    GArray *all;              /* Stint */
    InvocationId *first_call; /* by thread, or NO_ID */
    Place *first_place;       /* by thread */
    uint32_t places;
} Stints;

void stints_init(Stints *stints, const CallTree *tree);
void stints_clear(Stints *stints);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stints, stints_clear)

/* Good until a stint is added. */
static inline Stint *stints_get(const Stints *stints, StintId id)
{
    return &g_array_index(stints->all, Stint, id);
}

/* The stint that holds a call; NULL if `id` is NO_ID or no stint does. */
Stint *stints_holding(const Stints *stints, InvocationId id);

static inline Place stints_place(const Stints *stints, InvocationId id, const TreeCall *call)
{
    return stints->first_place[tree_thread_of(stints->tree, id)] + call->frame;
}

Place stints_place_of(const Stints *stints, InvocationId id);

/* Adds a stint, with the calls from its `first` to its `last`. They are taken from the end of
 * `former`, unless that is NO_ID. */
StintId stints_add(Stints *stints, const Stint *stint, StintId former);

/* Adds its thread's next call. */
void stints_extend(Stints *stints, StintId id, InvocationId call);

/* The `last` of a stint is a bound, and need not be one of its calls. */
#define STINT_FOR_EACH(id, stints, stint)                                          \
    for (InvocationId id = (stint)->first; (id) != NO_ID && (id) <= (stint)->last; \
         (id) = (stints)->next_call[id])

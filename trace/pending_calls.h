/* Follows threads' events, and keeps only the calls that still bear on what comes next: those that
 * have not ended, and those that took a lock which is still held. A window of a trace begins with
 * them. Where the events leave any doubt, a call is forgotten. */
#pragma once

#include "trace/events.h"

#include <glib.h>

typedef struct {
    TraceEvent entry; /* PHASE_WHOLE or PHASE_ENTER */
    TraceEvent exit;  /* of an entry that has ended: PHASE_EXIT or PHASE_END. Else all is 0. */
    CallId number;    /* in the file */
} PendingCall;

static inline bool pending_call_is_open(const PendingCall *call)
{
    return call->entry.phase == PHASE_ENTER && call->exit.phase == PHASE_WHOLE;
}

typedef struct PendingCalls PendingCalls;

/* `boundaries` is of TraceBoundary, is borrowed, and has those of all entries and whole calls. */
PendingCalls *pending_calls_new(const GArray *boundaries);
void pending_calls_free(PendingCalls *pending);

/* `number` is that of the next call in the file. Returns that of the one after these events. */
CallId pending_calls_follow(PendingCalls *pending, ThreadId thread, const TraceEvent *events,
                            size_t count, CallId number);

/* Adds the thread's latest call, as pending_calls_take() gave it. */
void pending_calls_restore(PendingCalls *pending, ThreadId thread, const PendingCall *call);

/* Removes a thread's calls, and returns them in order, or NULL if it has none. `end_ns` is when the
 * thread ended, or 0. */
GArray *pending_calls_take(PendingCalls *pending, ThreadId thread, uint64_t end_ns);

/* After events were lost, nothing is known of the thread. */
void pending_calls_forget(PendingCalls *pending, ThreadId thread);

/* Frees what was kept to judge calls that began before this time, once all have been taken. */
void pending_calls_age(PendingCalls *pending, uint64_t before_ns);

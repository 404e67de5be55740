/* What a recorded call says of its thread's time, whichever request it is for. */
#pragma once

#include "graphsh/model/context.h"
#include "graphsh/requests/critical_step.h"

/* The state of a thread in a call. For a read, `is_reply` says that it is an awaited reply's, and
 * `was_sent` that its bytes are known to have been sent before. */
CriticalState call_state(Context *context, InvocationId id, bool is_reply, bool was_sent);

/* The poll that announced a read, or NO_ID. Once the thread has used a connection, the poll may
 * have been for that one, unless `may_wait_turn`. */
InvocationId call_announcing_poll(Context *context, InvocationId read, bool may_wait_turn);

/* The signal, post or futex wake that is observed to have ended a wait, or NO_ID. */
InvocationId call_waker(Context *context, InvocationId wait);

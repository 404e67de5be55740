/* What a recorded call says of its thread's time, whichever request it is for. */
#pragma once

#include "graphsh/requests/critical_step.h"
#include "graphsh/requests/requests.h"

/* The state of a thread in a call. For a read, `is_reply` says that it is an awaited reply's, and
 * `was_sent` that its bytes are known to have been sent before. */
CriticalState call_state(Context *context, InvocationId id, bool is_reply, bool was_sent);

/* The poll that announced a read, or whose news a wake-up passes on; or NO_ID. Once the thread has
 * used a connection, the poll may have been for that one, unless `may_wait_turn`. */
InvocationId call_announcing_poll(Context *context, InvocationId read, bool may_wait_turn);

/* The signal, post or futex wake that is observed to have ended a wait, or NO_ID. */
InvocationId call_waker(Context *context, InvocationId wait);

/* Since when a wait that `wake` ended lacked only a processor; its end, if that was not for long.
 */
uint64_t call_woken_ns(Context *context, InvocationId wait, InvocationId wake);

/* The read or poll that slept until a request arrived, and then long lacked a processor; or NO_ID.
 */
InvocationId call_woken_late_by_arrival(Context *context, const Request *request);

/* Whether a call that blocked in this state is part of a job, and no wait for one. A sync is not
 * counted, since it may serve everyone who waits for it. */
bool call_is_work(Context *context, InvocationId id, CriticalState state);

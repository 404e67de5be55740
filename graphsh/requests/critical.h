/* Where a request's latency went: the chain of work and waits that its reply had to wait for. */
#pragma once

#include "graphsh/completeness/stalls.h"
#include "graphsh/requests/critical_step.h"
#include "graphsh/requests/requests.h"

/* Of CriticalStep, in order, with no gap from the request's start to its end. */
GArray *critical_path(Context *context, RequestId id);

/* The recorder's part in a request's latency. It is quick if no thread was stalled meanwhile. */
uint64_t critical_stalled_ns(Context *context, RequestId id);

/* The unlock, post or wake that is observed to have let a lock through, or NO_ID. */
InvocationId critical_holder(Context *context, const CriticalStep *segment);

/* "held", or "last held" if that holder took the lock only well into the wait. */
const char *critical_holder_verb(Context *context, const CriticalStep *step);

/* The address of the untraced server whose reply a step waits for, or NULL. */
const char *critical_backend(Context *context, const CriticalStep *step);

const char *critical_state_name(CriticalState kind);

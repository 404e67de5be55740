/* A program's own lock functions wait and wake by semaphores, futexes or libc's locks. Those inner
 * calls are left out of the tree, so that each wait is there once, as the lock call that made it.
 */
#pragma once

#include "graphsh/model/lock_evidence.h"

typedef struct InnerCalls InnerCalls;

/* NULL if the trace has no such function. */
InnerCalls *inner_calls_new(const Trace *trace, LockEvidence *evidence);
void inner_calls_free(InnerCalls *inner);

/* Takes the trace's next calls, moves what the inner ones show to the evidence, and closes up the
 * others. Returns how many are left. */
size_t inner_calls_remove(InnerCalls *inner, TraceVisit *calls, size_t count);

/* Pairs the entries and exits of one thread's probed calls, by the address of the return address.
 *
 * A call's end is its own return, or that of a function which it is known to have jumped to. Any
 * other end is a bound: the first event that shows the call to be gone. Each coroutine has a stack
 * of its own, known by the address of its outermost frame. */
#pragma once

#include "collector/shim/event_batch.h"
#include "collector/shim/remembered_stacks.h"

typedef struct ProbedCalls ProbedCalls;

ProbedCalls *probed_calls_new(void);
void probed_calls_free(ProbedCalls *calls);

/* `slot` is a SLOT_PROBE_ARGUMENT. */
void probed_calls_note_argument(ProbedCalls *calls, const Slot *slot);

/* `slot` is a SLOT_PROBE_ENTRY, and `outline` is of its stack. */
void probed_calls_enter(ProbedCalls *calls, EventBatch *batch, const Slot *slot,
                        const TracedProbe *probe, uint64_t time_ns, StackId stack,
                        const StackOutline *outline);

/* `slot` is a return or a tail jump. */
void probed_calls_leave(ProbedCalls *calls, EventBatch *batch, const Slot *slot, uint64_t time_ns);

/* These two add an event of a wrapper, and end the calls that it shows to be gone. The first is for
 * one that has a stack. */
void probed_calls_pass_call(ProbedCalls *calls, EventBatch *batch, TraceEvent event,
                            const StackOutline *outline);
void probed_calls_pass_exit(ProbedCalls *calls, EventBatch *batch, TraceEvent event);

/* Slots have been lost, so an exit may not belong to the call that is open at its address. */
void probed_calls_note_loss(ProbedCalls *calls);

/* The thread was dead by then. */
void probed_calls_end_thread(ProbedCalls *calls, TracedThread *thread, uint64_t time_ns);

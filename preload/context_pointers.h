/* Takes a call's context pointers: what its frames hold in callee-saved registers.
 *
 * They tie a request's reads and writes to work that is done for it elsewhere, so either kind of
 * call is worth their cost only while the process also makes the other kind. A server whose threads
 * answer what they read, and a program without connections, soon stop paying for them.
 *
 * Each context_pointers_at_ function comes just before a call's first event, and needs a wrapper
 * that has used cpu_push_registers(). */
#pragma once

#include "preload/state.h"

#pragma GCC visibility push(hidden)

/* For each CallPurpose, a number that changes if such a call is made after a thread has looked at
 * it. It is odd once one has. So it is seldom written, and stays in every processor's cache. */
extern _Atomic uint32_t purpose_epochs[PURPOSE_COUNT];

void context_pointers_publish(const WrapperFrame *frame, uint32_t stack, CallPurpose other);

/* The entry of a watched function, whose probe decides when they are worth their cost. */
void context_pointers_at_function(const WrapperFrame *frame, uint32_t stack);

INLINE void context_pointers_note(CallPurpose purpose)
{
    uint32_t epoch = RELAXED(purpose_epochs[purpose]);
    if (UNLIKELY(epoch & 1))
        atomic_compare_exchange_strong(&purpose_epochs[purpose], &epoch, epoch + 1);
}

INLINE void context_pointers_take(const WrapperFrame *frame, uint32_t stack, CallPurpose purpose)
{
    const CallPurpose other = purpose == PURPOSE_SERVE ? PURPOSE_HAND_OFF : PURPOSE_SERVE;
    const Ring *ring = self.ring;
    context_pointers_note(purpose);
    if (ring->pointer_credit || ring->epochs_seen[other] != RELAXED(purpose_epochs[other]))
        context_pointers_publish(frame, stack, other);
}

/* A read of an accepted connection. */
INLINE void context_pointers_at_request(const WrapperFrame *frame, uint32_t stack)
{
    enum { OUTPUTS_AS_READER = 4096 };
    self.ring->outputs_as_reader = OUTPUTS_AS_READER;
    context_pointers_take(frame, stack, PURPOSE_SERVE);
}

/* A write to an accepted connection, a pipe or an eventfd, or a call that wakes a thread. A thread
 * that reads no requests does these for one that was handed to it, or that it hands on. */
INLINE void context_pointers_at_output(const WrapperFrame *frame, uint32_t stack)
{
    if (self.ring->outputs_as_reader) {
        self.ring->outputs_as_reader--;
        context_pointers_take(frame, stack, PURPOSE_SERVE);
    } else {
        context_pointers_take(frame, stack, PURPOSE_HAND_OFF);
    }
}

/* A call on any other socket. That may lead to a backend, or bring requests after all. */
INLINE void context_pointers_at_outward_call(const WrapperFrame *frame, uint32_t stack)
{
    context_pointers_note(PURPOSE_SERVE);
    context_pointers_take(frame, stack, PURPOSE_HAND_OFF);
}

#pragma GCC visibility pop

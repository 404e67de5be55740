/* Takes a call's context pointers: what its frames hold in callee-saved registers.
 *
 * They tie a request's reads and writes to its hand-offs, so each kind of call is worth their cost
 * only while the process also makes the other kind. A server that answers by itself, and a program
 * without connections, soon stop paying for them. */
#pragma once

#include "preload/state.h"

#pragma GCC visibility push(hidden)

/* For each CallPurpose, a number that changes if such a call is made after a thread has looked at
 * it. It is odd once one has. So it is seldom written, and stays in every processor's cache. */
extern _Atomic uint32_t purpose_epochs[PURPOSE_COUNT];

void context_pointers_publish(const WrapperFrame *frame, uint32_t stack, CallPurpose other);

INLINE void context_pointers_note(CallPurpose purpose)
{
    uint32_t epoch = RELAXED(purpose_epochs[purpose]);
    if (UNLIKELY(epoch & 1))
        atomic_compare_exchange_strong(&purpose_epochs[purpose], &epoch, epoch + 1);
}

/* Comes just before the call's first event. The wrapper must have used cpu_push_registers(). */
INLINE void context_pointers_take(const WrapperFrame *frame, uint32_t stack, CallPurpose purpose)
{
    const CallPurpose other = purpose == PURPOSE_SERVE ? PURPOSE_HAND_OFF : PURPOSE_SERVE;
    const Ring *ring = self.ring;
    context_pointers_note(purpose);
    if (ring->pointer_credit || ring->epochs_seen[other] != RELAXED(purpose_epochs[other]))
        context_pointers_publish(frame, stack, other);
}

#pragma GCC visibility pop

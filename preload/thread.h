/* Gives each thread a ring, and publishes its calls there. */
#pragma once

#include "preload/marked_append.h"
#include "preload/ring.h"

#pragma GCC visibility push(hidden)

/* Makes sure that self.ring is this thread's, in this process. False if it can have none, and in a
 * vfork child. */
bool thread_join(void);

/* The same for a call that is to be recorded, which it counts as lost if there is no ring. */
bool thread_join_for_call(void);

/* Whether this is a vfork child, running on its suspended parent's memory. */
bool thread_is_vfork_child(void);

/* Between these a vfork child may run on this thread's state. */
void thread_begin_vfork(void);
void thread_end_vfork(void);

/* Tells the collector the thread's name and CPU time. */
void thread_report(bool finished);

/* Takes every thread's ring away. None may be writing to it. */
void thread_reset_all(void);

/* ring_note() for a thread that may not have joined, or held signals. */
bool thread_note(Slot slot, const void *bytes);

bool thread_publish_slowly(uint64_t time, uint64_t header, uint64_t object, uint64_t value);

/* Publishes a Slot, given as its four words, if that needs no system call or vector register. */
INLINE bool thread_try_to_publish(uint64_t time, uint64_t header, uint64_t object, uint64_t value)
{
    const RseqTarget target = {shim.rseq_offset, &self.ready, &process.token,
                               (void *const *)&self.view, &self.slot_mask};
    return LIKELY(shim.has_rseq) ? cpu_publish(&target, time, header, object, value)
                                 : marked_append_words(time, header, object, value);
}

/* The same in any case. False if it had to be dropped. */
INLINE bool thread_publish_words(uint64_t time, uint64_t header, uint64_t object, uint64_t value)
{
    return LIKELY(thread_try_to_publish(time, header, object, value)) ||
           thread_publish_slowly(time, header, object, value);
}

/* Publishes one phase of a call, stamped now. False if it had to be dropped. */
INLINE bool thread_publish(RowId id, SlotKind kind, uint32_t flags, uint32_t stack, uint64_t object,
                           uint64_t value)
{
    return thread_publish_words(ring_now(), slot_header(stack, id, kind, flags), object, value);
}

/* Publishes a note that is laid out in whole slots, and stamps it. False if it had to be dropped.
 */
INLINE bool thread_publish_note(Slot *slots)
{
    slots->time = ring_now();
    const RseqTarget target = {shim.rseq_offset, &self.ready, &process.token,
                               (void *const *)&self.view, &self.slot_mask};
    const uint64_t count = note_slots(slots->value);
    return LIKELY(shim.has_rseq ? cpu_publish_many(&target, slots, count)
                                : marked_append(slots, count)) ||
           thread_note(slots[0], slots + 1);
}

_Static_assert(offsetof(Ring, head) == 0 && offsetof(Ring, limit) == 8 &&
                   offsetof(Ring, slots) == RING_SLOTS_AT && sizeof(Slot) == 32,
               "cpu_publish knows these");

#pragma GCC visibility pop

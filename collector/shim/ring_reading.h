/* Reads the slots of a ring, which its program may overwrite at any moment. */
#pragma once

#include "collector/shim/ring_notes.h"

/* The slots are in the cache of the processor that wrote them, so they are fetched early. They are
 * fetched for one use: a copy that stayed in this processor's caches would hold the thread up when
 * it next wrote there, by as much as all the rest of a call costs. */
G_ALWAYS_INLINE static inline void slot_prefetch_ahead(const Slot *slot)
{
    enum { SLOTS_AHEAD = 48 };
    __builtin_prefetch(slot + SLOTS_AHEAD, 0, 0);
}

static inline Slot reader_slot(const RingReader *reader, uint64_t position)
{
    const Slot slot = reader->ring->slots[position % RING_SLOTS];
    /* The compiler must not fetch a field again after it has been checked. */
    __asm__("" ::: "memory");
    return slot;
}

G_ALWAYS_INLINE static inline void reader_prefetch(const RingReader *reader, uint64_t position)
{
    slot_prefetch_ahead(&reader->ring->slots[position % RING_SLOTS]);
}

/* Returns the slots that the note takes, or 0 if it cannot be one. */
uint64_t reader_copy_note(const RingReader *reader, uint64_t position, uint64_t head,
                          RingNote *note);

/* Follows the thread if it has started again at the first slot. */
uint64_t reader_head(RingReader *reader);

void reader_publish_tail(RingReader *reader);

/* Adds a reader for each ring that has been taken since. */
void readers_find_new(Drain *drain);

/* The program has overwritten the shared memory. */
void drain_report_damage(Drain *drain);

#include "collector/shim/ring_reading.h"

#include <errno.h>

void drain_report_damage(Drain *drain)
{
    recording_note(drain->recording, NOTE_WARNING,
                   "%s overwrote Heddle's shared memory, so calls may be missing or wrong",
                   drain->root->program);
}

uint64_t reader_copy_note(const RingReader *reader, uint64_t position, uint64_t head,
                          RingNote *note)
{
    note->slot = reader_slot(reader, position);
    const uint64_t bytes = note->slot.value;
    if (bytes > MAX_NOTE_BYTES || note_slots(bytes) > head - position)
        return 0;
    for (uint64_t done = 0; done < bytes; done += sizeof(Slot)) {
        memcpy(note->text + done, &reader->ring->slots[++position % RING_SLOTS], sizeof(Slot));
        reader_prefetch(reader, position);
    }
    if (note->slot.kind != SLOT_BYTES)
        memset(note->text + bytes, 0, MAX(bytes + 1, sizeof note->descriptor) - bytes);
    return note_slots(bytes);
}

void readers_find_new(Drain *drain)
{
    Region *region = drain->memory.region;
    uint32_t claimed = region->rings_used;
    if (claimed < drain->readers->len || claimed > drain->memory.ring_limit) {
        drain_report_damage(drain);
        atomic_compare_exchange_strong(&region->rings_used, &claimed, drain->readers->len);
        claimed = drain->memory.ring_limit;
    }
    /* Trusting a corrupt count would map and touch every possible ring. */
    while (drain->readers->len < claimed &&
           shared_memory_reaches_ring(&drain->memory, drain->readers->len)) {
        Ring *ring = shared_memory_map_ring(&drain->memory, drain->readers->len);
        if (!ring) {
            recording_note(drain->recording, NOTE_WARNING,
                           "cannot read the calls of some threads of %s: %s", drain->root->program,
                           g_strerror(errno));
            return;
        }
        RingReader *reader = g_new0(RingReader, 1);
        reader->ring = ring;
        g_ptr_array_add(drain->readers, reader);
    }
}

void reader_publish_tail(RingReader *reader)
{
    reader->ring->tail = reader->tail;
    ring_wake_thread(reader->ring);
}

uint64_t reader_head(RingReader *reader)
{
    const uint64_t head = reader->ring->head, restart = ring_next_lap(reader->tail);
    if (!reader->busy && restart != reader->tail && reader->ring->restart == restart &&
        head - restart <= RING_SLOTS) {
        reader->tail = restart;
        reader_publish_tail(reader);
    }
    return head;
}

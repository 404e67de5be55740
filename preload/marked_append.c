#include "preload/marked_append.h"

#define IN_ORDER atomic_signal_fence(memory_order_seq_cst)

typedef uint64_t __attribute__((may_alias)) Word;
enum { SLOT_WORDS = sizeof(Slot) / sizeof(Word) };

/* Returns false if there is no room, as there never is in a view that has been retired. */
INLINE bool write_and_commit(Ring *view, const Word *words, uint64_t count, bool *is_committed)
{
    /* Read first: a handler that changes the mask has retired this view. */
    const uint64_t mask = self.slot_mask;
    IN_ORDER;
    const uint64_t head = RELAXED(view->head);
    atomic_store_explicit(&view->claimed, head + count, memory_order_relaxed);
    IN_ORDER;
    if (!thread_is_ready() || head + count > view->limit)
        return false;
    for (uint64_t i = 0; i < count; i++) {
        Word *slot = (Word *)&view->slots[(head + i) & mask];
#pragma GCC unroll 4
        for (int word = 0; word < SLOT_WORDS; word++)
            slot[word] = *words++;
    }
    cpu_prefetch_ahead_of(&view->slots[head & mask]);
    *is_committed = cpu_replace_in_thread(&view->head, head, head + count);
    return true;
}

INLINE bool append(const Word *words, uint64_t count)
{
    const Ring *ring = self.ring;
    const uintptr_t view = (uintptr_t)self.view;
    IN_ORDER;
    if (!thread_is_ready() || !ring || !ring->limit || view & VIEW_MARK ||
        !cpu_replace_in_thread(&self.view, view, view | VIEW_MARK))
        return false;
    bool is_committed = false;
    const bool is_written = write_and_commit((Ring *)view, words, count, &is_committed);
    /* If the view is still the ring, only a handler's raw fork can have committed first, and that
     * wrote these same slots. */
    return cpu_replace_in_thread(&self.view, view | VIEW_MARK, view) ? is_written : is_committed;
}

bool marked_append(const Slot *slots, uint64_t count)
{
    return append((const Word *)slots, count);
}

bool marked_append_words(uint64_t time, uint64_t header, uint64_t object, uint64_t value)
{
    return append((const Word[]){time, header, object, value}, 1);
}

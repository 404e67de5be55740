#include "collector/shim/ring_use.h"

/* To free a ring's pages and fault them in again costs more than the calls that they hold. So a
 * pause of a second between two bursts leaves them alone. */
enum { REVIEWS_PER_JUDGEMENT = 15, OVERSIZED_FACTOR = 8 };

void ring_use_note(RingUse *use, uint64_t from, uint64_t to)
{
    if (from == to)
        return;
    const uint32_t reach = (uint32_t)MIN(from % RING_SLOTS + (to - from), RING_SLOTS);
    use->recent_reach = MAX(use->recent_reach, reach);
    use->reach = MAX(use->reach, reach);
    use->has_pages |= reach > FIRST_PAGE_SLOTS;
}

static bool change_state(Ring *ring, uint32_t from, RingState to)
{
    return ring->state == from && atomic_compare_exchange_strong(&ring->state, &from, to);
}

/* A thread that is active shrinks its ring itself. One that is idle cannot, so the collector frees
 * the pages. The ring has rested since an earlier review, so no append is still under way, but for
 * a marked one whose thread has not run since. */
static void judge(RingUse *use, Ring *ring, uint64_t tail, const SharedMemory *memory,
                  uint32_t index)
{
    if (use->reach > FIRST_PAGE_SLOTS && use->recent_reach <= use->reach / OVERSIZED_FACTOR) {
        ring->oversized = true;
        use->reach = use->recent_reach;
    }
    if (use->has_pages && !use->recent_reach && change_state(ring, RING_RESTING, RING_TRIMMING)) {
        use->has_pages = ring->claimed > tail || ring->head != tail;
        if (!use->has_pages)
            shared_memory_release_slots(memory, index);
        ring->state = RING_OPEN;
        ring_wake_thread(ring);
    }
    use->recent_reach = 0;
}

void ring_use_review(RingUse *use, Ring *ring, uint64_t tail, const SharedMemory *memory,
                     uint32_t index)
{
    if (++use->reviews % REVIEWS_PER_JUDGEMENT == 0)
        judge(use, ring, tail, memory, index);
    /* Without a limit, the thread's next call looks at the ring, and finds that it can restart. */
    if ((use->has_pages || tail % RING_SLOTS >= FIRST_PAGE_SLOTS / 2) && ring->head == tail &&
        change_state(ring, RING_OPEN, RING_RESTING))
        ring->limit = 0;
}

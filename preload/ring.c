#include "preload/ring.h"

#include "preload/kernel.h"
#include "preload/marked_append.h"
#include "preload/real.h"
#include "preload/ring_map.h"
#include "preload/text.h"

enum {
    SLICE_MS = 10,
    SPINS_BEFORE_SLEEP = 1000,
    WAITS_WITHOUT_SPINNING = 15,
    /* The collector looks in on its own now and then, and is woken when this much has piled up. */
    WAKE_AT_SLOTS = RING_SLOTS / 4,
    SHORTEST_STALL_TICKS = 8192,
};

HOT_DATA static int (*libc_clock)(clockid_t, struct timespec *);

void ring_start_clock(void)
{
    libc_clock = real_in_libc("clock_gettime");
}

uint64_t ring_system_ns(clockid_t clock)
{
    /* libc's reads the time-stamp counter too, which a retired process may have forbidden. */
    struct timespec now = {0};
    if (shim.ring_limit)
        libc_clock(clock, &now);
    return nanoseconds(now);
}

uint64_t ring_slow_clock(void)
{
    return ring_system_ns(CLOCK_MONOTONIC);
}

bool collector_is_there(void)
{
    if (collector_lives())
        return true;
    shim.region->groups = 0;
    return false;
}

static void wake_collector(void)
{
    Region *region = shim.region;
    region->doorbell++;
    if (region->sleeping && atomic_exchange(&region->sleeping, 0))
        KERNEL(futex, &region->doorbell, FUTEX_WAKE, 1);
}

void ring_end_holding(void)
{
    shim.region->groups &= ~(uint32_t)WATCH_HOLDING;
    wake_collector();
}

bool ring_holds_back(RowId id, uint32_t groups)
{
    if (!(shim.region->start_rows[id / 64] >> id % 64 & 1))
        return groups == WATCH_LOCK;
    ring_end_holding();
    return false;
}

typedef bool Condition(const Ring *ring, uint64_t wanted);

/* The collector's tail follows a restart only at its next visit. */
static uint64_t tail_of(const Ring *ring)
{
    const uint64_t tail = ring->tail, restart = ring->restart;
    return restart == ring_next_lap(tail) ? restart : tail;
}

static bool has_room(const Ring *ring, uint64_t slots)
{
    return ring->head - tail_of(ring) <= RING_SLOTS - slots;
}

static bool is_trimmed(const Ring *ring, __attribute__((unused)) uint64_t unused)
{
    return ring->state != RING_TRIMMING;
}

static bool has_answer(const Ring *ring, uint64_t question)
{
    return ring->answered == question;
}

/* A wait for room loses calls if it gives up, so it lasts as long as any may. */
typedef enum { WAIT_NEVER, WAIT_WHILE_PROMPT, WAIT_FULLY } WaitMode;

static bool gives_up(WaitMode wait)
{
    const Region *region = shim.region;
    const uint32_t heartbeat = region->heartbeat;
    return wait == WAIT_NEVER || !collector_is_there() || region->stalled_at == heartbeat ||
           (wait == WAIT_WHILE_PROMPT && region->late_at == heartbeat);
}

static uint32_t patience_ms(void)
{
    const uint32_t asked = shim.region->patience_ms;
    return asked < LEAST_PATIENCE_MS ? LEAST_PATIENCE_MS
           : asked < STALL_LIMIT_MS  ? asked
                                     : STALL_LIMIT_MS;
}

/* Spinning only delays a collector that has to wait for this same processor. So after it has failed
 * it is left out for a while. */
static bool spin_until(Condition *condition, const Ring *ring, uint64_t wanted)
{
    static _Atomic int left_out;
    if (left_out > 0 && left_out-- > 0)
        return false;
    for (int spin = 0; spin < SPINS_BEFORE_SLEEP; spin++) {
        if (condition(ring, wanted))
            return true;
        cpu_pause();
    }
    left_out = WAITS_WITHOUT_SPINNING;
    return false;
}

/* Counts slices and reads no clock, so time spent stopped by a signal is not the collector's. */
static bool wait_until(Condition *condition, Ring *ring, uint64_t wanted, WaitMode wait)
{
    static const struct timespec slice = {.tv_nsec = SLICE_MS * 1000000L};
    Region *region = shim.region;
    if (gives_up(wait))
        return false;
    wake_collector();
    if (spin_until(condition, ring, wanted))
        return true;
    const uint32_t most_ms = wait == WAIT_FULLY ? STALL_LIMIT_MS : patience_ms();
    for (uint32_t waited_ms = 0; waited_ms < most_ms;) {
        const uint32_t progress = ring->progress;
        ring->waiting = true;
        if (!condition(ring, wanted))
            KERNEL(futex, &ring->progress, FUTEX_WAIT, progress, &slice);
        ring->waiting = false;
        /* The collector wakes this thread at every step through its ring, and that is no stall. */
        if (ring->progress == progress)
            waited_ms += SLICE_MS;
        if (condition(ring, wanted))
            return true;
        if (gives_up(wait))
            return false;
    }
    region->late_at = region->heartbeat;
    if (most_ms == STALL_LIMIT_MS)
        region->stalled_at = region->heartbeat;
    return false;
}

static void count_drop(Ring *ring, const Slot *slot)
{
    uint64_t none = 0;
    atomic_compare_exchange_strong(&ring->first_drop, &none, slot->time);
    ring->last_drop = slot->time;
    if (slot->kind == SLOT_WHOLE || slot->kind == SLOT_ENTER || slot->kind == SLOT_PROBE_ENTRY)
        ring->lost++;
    ring->dropped_at = ring->head;
    ring->dropped++;
}

/* How many more slots the thread's view reaches. A whole ring wraps around. */
static uint64_t slots_in_view(uint64_t head)
{
    const uint64_t mapped = self.slot_mask + 1U, used = head % RING_SLOTS;
    return mapped == RING_SLOTS ? RING_SLOTS : used < mapped ? mapped - used : 0;
}

static void set_limit(Ring *ring, uint64_t head)
{
    const uint64_t tail = tail_of(ring), end_of_view = head + slots_in_view(head);
    uint64_t limit = tail + WAKE_AT_SLOTS;
    if (head >= limit) {
        wake_collector();
        limit = head - tail < RING_SLOTS - WAKE_AT_SLOTS ? head + WAKE_AT_SLOTS : tail + RING_SLOTS;
    }
    /* Without a limit every slot comes this way, with signals held. The first page cannot be
     * retired, so it takes no marked append; a thread that makes many calls soon outgrows it. */
    const bool has_fast_way = cpu_has_rseq() || (self.view != ring && ring_map_allows_marks());
    ring->limit = !has_fast_way ? 0 : limit < end_of_view ? limit : end_of_view;
}

static void restart_if_empty(Ring *ring)
{
    if (!has_room(ring, RING_SLOTS))
        return;
    const uint64_t start = ring_next_lap(ring->head);
    /* The former limit may lie beyond a view that shrinks. */
    ring->limit = 0;
    ring->restart = start;
    ring->head = start;
    if (!ring->oversized || !atomic_exchange(&ring->oversized, false) || self.view == ring)
        return;
    ring_map_shrink();
    if (ring_map_allows_marks())
        ring_map_grow(FIRST_PAGE_SLOTS);
}

/* If it started again whenever the collector had emptied it, a thread that needs a view for its
 * fast way might never get one. */
static bool has_to_outgrow_first_page(const Ring *ring)
{
    return self.view == ring && ring->head % RING_SLOTS <= FIRST_PAGE_SLOTS &&
           ring_map_allows_marks();
}

static bool reach(const Ring *ring, uint64_t slots)
{
    return slots <= slots_in_view(ring->head) || ring_map_grow(ring->head % RING_SLOTS + slots);
}

static bool ensure(Condition *condition, Ring *ring, uint64_t wanted, WaitMode wait)
{
    return condition(ring, wanted) || wait_until(condition, ring, wanted, wait);
}

static bool make_room(Ring *ring, uint64_t slots, WaitMode wait)
{
    if ((uintptr_t)self.view & VIEW_MARK)
        ring->limit = 0;
    if (!ring_map_retire_marked_view())
        return false;
    if (!has_to_outgrow_first_page(ring))
        restart_if_empty(ring);
    if (reach(ring, slots))
        return ensure(has_room, ring, slots, wait);
    /* It cannot grow, so it must be emptied. */
    if (!ensure(has_room, ring, RING_SLOTS, wait))
        return false;
    restart_if_empty(ring);
    return reach(ring, slots);
}

static bool begin_writing(Ring *ring, WaitMode wait)
{
    for (;;) {
        uint32_t state = ring->state;
        if (state != RING_TRIMMING &&
            atomic_compare_exchange_strong(&ring->state, &state, RING_WRITING))
            return true;
        if (!ensure(is_trimmed, ring, 0, wait))
            return false;
    }
}

static void write_slots(Ring *ring, const Slot *slot, const char *bytes, size_t size)
{
    uint64_t head = ring->head;
    self.view->slots[head++ & self.slot_mask] = *slot;
    for (size_t done = 0; done < size; done += sizeof(Slot))
        bytes_copy(&self.view->slots[head++ & self.slot_mask], bytes + done,
                   size - done < sizeof(Slot) ? size - done : sizeof(Slot));
    atomic_store_explicit(&ring->head, head, memory_order_release);
    set_limit(ring, head);
}

static bool try_append(const Slot *slot, const char *bytes, size_t size, WaitMode wait)
{
    Ring *ring = self.ring;
    if (!begin_writing(ring, wait))
        return false;
    const bool fits = make_room(ring, note_slots(size), wait);
    if (fits)
        write_slots(ring, slot, bytes, size);
    atomic_store_explicit(&ring->state, RING_OPEN, memory_order_release);
    return fits;
}

static bool append(const Slot *slot, const char *bytes, size_t size)
{
    if (try_append(slot, bytes, size, WAIT_FULLY))
        return true;
    count_drop(self.ring, slot);
    return false;
}

bool ring_append(const Slot *slot)
{
    const uint64_t since = ring_now();
    if (!append(slot, NULL, 0))
        return false;
    ring_note_stall(since);
    return true;
}

bool collector_is_stalled(void)
{
    return gives_up(WAIT_WHILE_PROMPT);
}

bool ring_await_collector(void)
{
    const uint64_t since = ring_now();
    const bool has_read = ensure(has_room, self.ring, RING_SLOTS, WAIT_WHILE_PROMPT);
    ring_note_stall(since);
    return has_read;
}

bool ring_note(Slot slot, const void *bytes)
{
    slot.time = ring_now();
    return append(&slot, bytes, slot.value);
}

bool ring_ask(Slot slot, const void *bytes, Answer *answer)
{
    Ring *ring = self.ring;
    /* Never 0, which means that no answer is awaited. */
    ring->questions = (ring->questions + 2) | 1;
    ring->asking = ring->questions;
    slot.object = ring->questions;
    const bool answered =
        ring_note(slot, bytes) && wait_until(has_answer, ring, slot.object, WAIT_WHILE_PROMPT);
    ring->asking = 0;
    if (answered)
        *answer = ring->answer;
    return answered;
}

void ring_note_stall(uint64_t since)
{
    const uint64_t now = ring_now();
    if (now > since + SHORTEST_STALL_TICKS)
        try_append(&(Slot){.time = now, .kind = SLOT_STALL, .object = since}, NULL, 0, WAIT_NEVER);
}

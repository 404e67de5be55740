/* This file and recognise.c are compiled for general registers alone: see part.mk. */
#include "preload/probe.h"

#include "preload/context_pointers.h"
#include "preload/recognise.h"
#include "preload/thread.h"
#include "preload/verify.h"
#include "probe_routine.h"

/* A thread takes context pointers at a burst of calls, and then at one in so many clock ticks. So a
 * few watched functions always have them, and a whole module pays for them seldom. */
enum { POINTER_INTERVAL_TICKS = 1 << 16, POINTER_BURST = 64 };
enum { NOTED_ENTRY_BITS = 12, THREAD_ID_BITS = 22 };

typedef struct {
    uint32_t groups, traits;
    ProbeHook *hook;
} ProbeRow;

static const ProbeRow rows[PROBE_KIND_COUNT] = {
#define KIND(name, role, groups, traits) \
    {WATCH_##groups, traits, (traits)&PROBE_HAS_HOOK ? probe_hook_##name : NULL},
    PROBE_KINDS
#undef KIND
};

/* The linker's bounds of the shim's code. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

__attribute__((used)) static VectorState vector_state;

/* By a hash of its address: the last entry on a coroutine's stack, with the thread that made it. */
static _Atomic uint64_t noted_entries[1 << NOTED_ENTRY_BITS];
static _Atomic bool coroutines_migrate;

/* These two read only what the function itself is about to read. */
INLINE uint64_t read_object(const ProbeFrame *frame, uint32_t traits)
{
    const uint64_t first = traits & PROBE_TAKES_OBJECT ? frame->arguments[0] : 0;
    return UNLIKELY(traits & PROBE_FOLLOWS_OBJECT) && first >= PAGE_BYTES ? *(const uint64_t *)first
                                                                          : first;
}

INLINE uint16_t read_argument(const ProbeFrame *frame, uint32_t traits)
{
    if (!(traits & PROBE_TAKES_MODE))
        return 0;
    if (traits & PROBE_MODE_IS_FOURTH)
        return (uint8_t)frame->arguments[3] == 0;
    const uint64_t first = frame->arguments[0];
    const uint32_t number =
        traits & PROBE_TAKES_LOCK_NUMBER && first >= PAGE_BYTES ? *(const uint16_t *)first : 0;
    return (uint16_t)((number < MAX_LOCK_NUMBER ? number : MAX_LOCK_NUMBER) << 1 |
                      ((uint8_t)frame->arguments[1] != 0));
}

INLINE ProbeCall read_call(ProbeFrame *frame, uint32_t traits)
{
    const ProbeSite site = frame->word & PROBE_SITE_MASK;
    return (ProbeCall){frame,
                       probe_word_kind((uint32_t)frame->word),
                       site,
                       (uintptr_t)&frame->return_address,
                       site == PROBE_AT_ENTRY ? read_object(frame, traits) : frame->result,
                       site == PROBE_AT_ENTRY ? read_argument(frame, traits) : 0};
}

/* A call that the shim made is not the program's, and to record it could recurse. libc also runs in
 * a new thread before start_thread() has said which call created it. */
INLINE bool is_outside_program(const ProbeFrame *frame)
{
    return (frame->return_address >= (uintptr_t)__ehdr_start &&
            frame->return_address < (uintptr_t)__etext) ||
           (!self.ready && !self.ring);
}

/* NULL if the site is not to be recorded. */
INLINE const ProbeRow *row_of(const ProbeFrame *frame)
{
    const Region *region = shim.region;
    if (UNLIKELY(!region || frame->tag != region->probe_tag) ||
        (UNLIKELY(frame->word & PROBE_IN_LIBC) && is_outside_program(frame)))
        return NULL;
    const ProbeRow *row = &rows[probe_word_kind((uint32_t)frame->word)];
    if (row->traits & PROBE_IS_WHOLE && (frame->word & PROBE_SITE_MASK) != PROBE_AT_ENTRY)
        return NULL;
    if (row->traits & PROBE_ONLY_RETURNS && (frame->word & PROBE_SITE_MASK) != PROBE_AT_RETURN)
        return NULL;
    return !row->groups || watching(row->groups) ? row : NULL;
}

INLINE bool is_on_own_stack(uintptr_t address)
{
    return address >= self.stack_low && address < self.stack_top;
}

INLINE _Atomic uint64_t *noted_entry_at(uintptr_t address)
{
    return &noted_entries[address * 0x9e3779b97f4a7c15 >> (64 - NOTED_ENTRY_BITS)];
}

INLINE uint64_t entry_note(uintptr_t address)
{
    return address / sizeof address << THREAD_ID_BITS | (uint32_t)self.tid;
}

/* The collector pairs each thread's events alone. A coroutine that has been on another thread may
 * have left this call there, and made another at the same address. */
INLINE bool may_have_migrated(uintptr_t address)
{
    const uint64_t difference = RELAXED(*noted_entry_at(address)) ^ entry_note(address);
    if (difference && !(difference >> THREAD_ID_BITS) && !RELAXED(coroutines_migrate))
        coroutines_migrate = true;
    return difference && RELAXED(coroutines_migrate);
}

/* A function's registers are those of the jump that led to it. A call that merely follows another
 * from the same place has others, unless a loop repeats one function. */
INLINE bool is_tail_called(const Ring *ring, const ProbeCall *call)
{
    return UNLIKELY(ring->tail_jump.address == call->address) &&
           ring->tail_jump.number != probe_word_number((uint32_t)call->frame->word) &&
           ring->tail_jump.digest == probe_frame_digest(call->frame);
}

INLINE bool pointers_are_due(const Ring *ring, const ProbeRow *row, uint64_t now)
{
    return row->traits & PROBE_TAKES_POINTERS && now >= ring->pointers_due;
}

INLINE void spend_pointers(Ring *ring, uint64_t now)
{
    const uint64_t earliest = now - (uint64_t)POINTER_BURST * POINTER_INTERVAL_TICKS;
    ring->pointers_due =
        (ring->pointers_due > earliest ? ring->pointers_due : earliest) + POINTER_INTERVAL_TICKS;
}

/* False if that would have taken the slow way, and `may_be_slow` is not set. */
INLINE bool publish(const ProbeCall *call, uint64_t time, uint32_t stack, bool may_be_slow)
{
    Ring *ring = self.ring;
    const uint32_t number = probe_word_number((uint32_t)call->frame->word);
    uint32_t flags = 0;
    if (call->site == PROBE_AT_ENTRY)
        flags = is_tail_called(ring, call) ? SLOT_TAIL_CALLED : 0;
    else if (UNLIKELY(!is_on_own_stack(call->address)))
        flags = may_have_migrated(call->address) ? SLOT_MAY_HAVE_MIGRATED : 0;
    flags |= call->kind == PROBE_lock_tail_callee ? SLOT_OF_TAIL_CALLEE : 0;
    const uint64_t header =
        slot_header(stack, call->argument, SLOT_PROBE_ENTRY + call->site, flags);
    const uint64_t place = probe_place(number, call->address);
    if (may_be_slow)
        thread_publish_words(time, header, call->value, place);
    else if (UNLIKELY(!thread_try_to_publish(time, header, call->value, place)))
        return false;
    if (call->site == PROBE_AT_TAIL_JUMP)
        ring->tail_jump = (TailJump){call->address, probe_frame_digest(call->frame), number};
    else if (UNLIKELY(ring->tail_jump.address == call->address))
        ring->tail_jump.address = 0;
    return true;
}

/* As for a wrapped lock: see cpu_fence(). */
INLINE void order_after_acquiring(const ProbeCall *call, const ProbeRow *row)
{
    if (row->groups == WATCH_LOCK && call->site == PROBE_AT_RETURN)
        cpu_fence();
}

/* False if it has done nothing, and left the site to probe_slowly(). */
__attribute__((used)) static bool probe_quickly(ProbeFrame *frame)
{
    const ProbeRow *row = row_of(frame);
    if (!row)
        return true;
    if (UNLIKELY(watching(WATCH_HOLDING)) &&
        (frame->word & PROBE_STARTS || row->groups == WATCH_LOCK))
        return !(frame->word & PROBE_STARTS);
    if (UNLIKELY(!thread_is_ready() || !shim.uses_tsc || row->hook || watching(WATCH_VERIFY)))
        return false;
    const ProbeCall call = read_call(frame, row->traits);
    if (call.site != PROBE_AT_ENTRY) {
        order_after_acquiring(&call, row);
        return publish(&call, cpu_ticks(), 0, false);
    }
    BorrowedWords borrowed;
    const uint32_t stack = recognise_known_stack(probe_frame_borrow(frame, false, &borrowed));
    probe_frame_give_back(frame, false, &borrowed);
    const uint64_t now = cpu_ticks();
    return stack != STACK_UNKNOWN && !pointers_are_due(self.ring, row, now) &&
           publish(&call, now, stack, false);
}

static uint32_t take_stack(const ProbeCall *call, const ProbeRow *row)
{
    BorrowedWords borrowed;
    const WrapperFrame *frame = probe_frame_borrow(call->frame, true, &borrowed);
    const uint32_t stack = recognise_stack(frame);
    if (UNLIKELY(watching(WATCH_VERIFY)))
        verify_stack(frame, stack);
    const uint64_t now = ring_now();
    if (thread_join() && pointers_are_due(self.ring, row, now)) {
        spend_pointers(self.ring, now);
        context_pointers_at_function(frame, stack);
    }
    probe_frame_give_back(call->frame, true, &borrowed);
    if (!is_on_own_stack(call->address))
        atomic_store_explicit(noted_entry_at(call->address), entry_note(call->address),
                              memory_order_relaxed);
    return stack;
}

__attribute__((used)) static void probe_slowly(ProbeFrame *frame)
{
    const ProbeRow *row = row_of(frame);
    if (!row)
        return;
    ProbeCall call = read_call(frame, row->traits);
    const bool is_entry = call.site == PROBE_AT_ENTRY;
    if (!thread_is_ready() && !(is_entry ? thread_join_for_call() : thread_join()))
        return;
    if (is_entry && frame->word & PROBE_STARTS && watching(WATCH_HOLDING))
        ring_end_holding();
    if (row->hook && !row->hook(&call))
        return;
    const uint32_t stack = is_entry ? take_stack(&call, row) : 0;
    order_after_acquiring(&call, row);
    /* A signal handler may have forked, and the child may have found no ring. */
    if (thread_is_ready() || thread_join())
        publish(&call, ring_now(), stack, true);
}

CPU_PROBE_ROUTINE(shim, probe_quickly, probe_slowly, vector_state);
_Static_assert(offsetof(Shim, gate) == 0, "the routine reads it there");

void probe_start(void)
{
    /* cpuid is slow in a virtual machine, and a program may have forbidden it since. */
    static bool is_known;
    if (!is_known)
        vector_state = cpu_vector_state();
    is_known = true;
}

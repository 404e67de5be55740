#include "preload/context_pointers.h"

#include "preload/bounds.h"
#include "preload/register_places.h"
#include "preload/thread.h"

/* For this many calls a thread takes pointers without asking again whether they are of use. */
enum { CREDIT_CALLS = 256 };
enum { RECENT_BITS = 5, MAX_CHAINED_FRAMES = 64 };
#define POINTERS_HEADER ((uint64_t)SLOT_POINTERS << 48)

/* They differ from those of a new ring, so that a thread's first calls have pointers. */
HOT_DATA _Atomic uint32_t purpose_epochs[PURPOSE_COUNT] = {2, 2};

/* A coroutine's stack has no known end, so each page of it is probed. */
static bool are_readable(uintptr_t base, const RegisterPlaces *places)
{
    Window window = {base - PAGE_BYTES, bounds_end(base)};
    if (base + places->extent <= window.end)
        return true;
    for (uint32_t i = 0; i < places->count; i++)
        if (!bounds_admit(&window, base + (uintptr_t)(intptr_t)places->offsets[i]))
            return false;
    return true;
}

/* Gathers pointers, and publishes each three in a slot. */
typedef struct {
    uint64_t time;
    uintptr_t stack_start, stack_bytes;
    uint64_t first, second;
    uint32_t *recent; /* digests of some that were taken */
} Batch;

/* Leaves out what cannot be an address, what points into the stack, and most repeats. */
INLINE void batch_add(Batch *batch, uint64_t word)
{
    if (word - LOWEST_ADDRESS >= ADDRESS_LIMIT - LOWEST_ADDRESS ||
        word - batch->stack_start < batch->stack_bytes)
        return;
    const uint32_t digest = (uint32_t)(word * 0x9e3779b97f4a7c15 >> 32);
    uint32_t *recent = &batch->recent[digest >> (32 - RECENT_BITS)];
    if (*recent == digest)
        return;
    *recent = digest;
    if (!batch->first) {
        batch->first = word;
    } else if (!batch->second) {
        batch->second = word;
    } else {
        thread_publish_words(batch->time, POINTERS_HEADER | word, batch->first, batch->second);
        batch->first = batch->second = 0;
    }
}

/* Generated code has no unwind data, but V8's keeps frame pointers, and saved registers lie just
 * below those. Whatever the chain holds, only the thread's own stack is read, from `floor` up. */
INLINE void add_chained_frames(Batch *batch, uintptr_t floor, uintptr_t link)
{
    const uintptr_t top = self.stack_top - sizeof(WrapperFrame);
    for (int depth = 0; depth < MAX_CHAINED_FRAMES; depth++) {
        if (link % sizeof link || link < floor || link > top)
            return;
        const uintptr_t *frame = (const uintptr_t *)link;
        for (int i = 1; i <= PUSHED_REGISTERS && (uintptr_t)(frame - i) >= floor; i++)
            batch_add(batch, frame[-i]);
        floor = link + sizeof(WrapperFrame);
        link = *frame;
    }
}

HOT static void publish_pointers(uint64_t time, uintptr_t base, const RegisterPlaces *places,
                                 bool is_own_stack)
{
    uint32_t recent[1 << RECENT_BITS] = {0};
    Batch batch = {time, base, is_own_stack ? self.stack_top - base : places->extent,
                   .recent = recent};
    for (const int32_t *offset = places->offsets, *end = offset + places->count; offset < end;)
        batch_add(&batch, *(const uint64_t *)(base + (uintptr_t)(intptr_t)*offset++));
    if (is_own_stack && places->frame_pointer >= 0 && base + places->extent <= self.stack_top)
        add_chained_frames(&batch, base + places->extent,
                           *(const uintptr_t *)(base + (uintptr_t)places->frame_pointer));
    if (batch.first)
        thread_publish_words(time, POINTERS_HEADER, batch.first, batch.second);
}

HOT void context_pointers_publish(const WrapperFrame *frame, uint32_t stack, CallPurpose other)
{
    Ring *ring = self.ring;
    if (!ring->pointer_credit) {
        ring->epochs_seen[other] = atomic_fetch_or(&purpose_epochs[other], 1) | 1;
        ring->pointer_credit = CREDIT_CALLS;
    }
    ring->pointer_credit--;
    context_pointers_at_function(frame, stack);
}

HOT void context_pointers_at_function(const WrapperFrame *frame, uint32_t stack)
{
    if (!stack_is_remembered(stack))
        return;
    const uintptr_t base = (uintptr_t)frame;
    const RegisterPlaces *places = register_places_of(frame, stack);
    if (!places || !are_readable(base, places))
        return;
    const bool is_own_stack = base >= self.stack_low && base < self.stack_top;
    const uint64_t time = ring_now();
    if (thread_publish_words(time, stack | (uint64_t)SLOT_CONTEXT << 48,
                             is_own_stack ? 0 : base + places->extent, 0))
        publish_pointers(time, base, places, is_own_stack);
}

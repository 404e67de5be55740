#include "preload/context_pointers.h"

#include "preload/bounds.h"
#include "preload/register_places.h"
#include "preload/thread.h"

/* For this many calls a thread takes pointers without asking again whether they are of use. */
enum { CREDIT_CALLS = 256 };
enum { RECENT_BITS = 5 };

/* They differ from those of a new ring, so that a thread's first calls have pointers. */
_Atomic uint32_t purpose_epochs[PURPOSE_COUNT] = {2, 2};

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

/* Leaves out what cannot be an address, what points into the stack, and most repeats. */
static void publish_pointers(uint64_t time, uintptr_t base, const RegisterPlaces *places)
{
    const uint64_t kind = (uint64_t)SLOT_POINTERS << 48;
    const uintptr_t stack_bytes = places->extent;
    uint32_t recent[1 << RECENT_BITS] = {0};
    uint64_t first = 0, second = 0;
    for (const int32_t *offset = places->offsets, *end = offset + places->count; offset < end;) {
        const uint64_t word = *(const uint64_t *)(base + (uintptr_t)(intptr_t)*offset++);
        if (word - LOWEST_ADDRESS >= ADDRESS_LIMIT - LOWEST_ADDRESS || word - base < stack_bytes)
            continue;
        const uint32_t digest = (uint32_t)(word * 0x9e3779b97f4a7c15 >> 32);
        if (recent[digest >> (32 - RECENT_BITS)] == digest)
            continue;
        recent[digest >> (32 - RECENT_BITS)] = digest;
        if (!first) {
            first = word;
        } else if (!second) {
            second = word;
        } else {
            thread_publish_words(time, kind | word, first, second);
            first = second = 0;
        }
    }
    if (first)
        thread_publish_words(time, kind, first, second);
}

void context_pointers_publish(const WrapperFrame *frame, uint32_t stack, CallPurpose other)
{
    Ring *ring = self.ring;
    if (!ring->pointer_credit) {
        ring->epochs_seen[other] = atomic_fetch_or(&purpose_epochs[other], 1) | 1;
        ring->pointer_credit = CREDIT_CALLS;
    }
    ring->pointer_credit--;
    if (stack < STACK_FIRST_REMEMBERED || stack >= MAX_STACKS)
        return;
    const uintptr_t base = (uintptr_t)frame;
    const RegisterPlaces *places = register_places_of(frame, stack);
    if (!places || !are_readable(base, places))
        return;
    const bool is_own_stack = base >= self.stack_low && base < self.stack_top;
    const uint64_t time = ring_now();
    if (thread_publish_words(time, stack | (uint64_t)SLOT_CONTEXT << 48,
                             is_own_stack ? 0 : base + places->extent, 0))
        publish_pointers(time, base, places);
}

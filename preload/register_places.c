#include "preload/register_places.h"

#include "preload/arena.h"
#include "preload/bounds.h"
#include "preload/kernel.h"
#include "preload/rules.h"
#include "preload/thread.h"
#include "step.h"

enum { BUCKETS = 1 << 13, MAX_PLACES = 512 };

static _Atomic(RegisterPlaces *) buckets[BUCKETS];
static Arena arena = {.is_optional = true};
static _Atomic bool full;

typedef struct {
    Walk walk; /* first, so that read_word can find the rest */
    Window window;
} BoundedWalk;

static bool read_word(Walk *walk, uint64_t address, __attribute__((unused)) ReadKind kind,
                      uint64_t *value)
{
    if (!bounds_admit(&((BoundedWalk *)walk)->window, address))
        return false;
    *value = *(const uint64_t *)address;
    return true;
}

/* Counts the places in `places`, and stores the offsets of the first `room`. */
static void find_places(const WrapperFrame *frame, RegisterPlaces *places, uint32_t room)
{
    const uintptr_t base = (uintptr_t)frame;
    BoundedWalk bounded = {walk_from_frame(frame), {base, bounds_end(base)}};
    Walk *walk = &bounded.walk;
    walk->read = read_word;
    walk->pc = frame->return_address;
    CachedRule entry = {.rule.saved_words = WRAPPER_SAVED_WORDS};
    uintptr_t bottom = 0;
    places->frame_pointer = -1;
    for (uint32_t depth = 0; depth < MAX_FRAMES && walk->sp - base <= INT32_MAX; depth++) {
        places->extent = (uint32_t)(walk->sp - base);
        for (uint32_t words = entry.rule.saved_words; words; words &= words - 1) {
            const uintptr_t place = rule_saved_word(walk->sp, (uint32_t)__builtin_ctz(words));
            if (place < bottom || places->count == MAX_PLACES)
                continue;
            if (places->count < room)
                places->offsets[places->count] = (int32_t)(place - base);
            places->count++;
        }
        bottom = walk->sp;
        if (!rules_find(walk->pc, false, &entry) || entry.rule.kind == RULE_SIGNAL)
            return;
        const uint64_t saved = walk_frame_pointer_place(walk) - base;
        const bool is_generated = entry.rule.kind == RULE_CUT || entry.rule.is_frame_pointer;
        if (is_generated && saved < places->extent && saved % sizeof saved == 0)
            places->frame_pointer = (int32_t)saved;
        if (is_generated || walk_step(walk, &entry.rule) != STEP_DONE)
            return;
    }
}

__attribute__((noinline)) static const RegisterPlaces *learn(const WrapperFrame *frame,
                                                             uint32_t stack)
{
    HOLD_SIGNALS;
    if (!thread_join())
        return NULL;
    RegisterPlaces counted = {0};
    find_places(frame, &counted, 0);
    RegisterPlaces *places =
        arena_take(&arena, sizeof *places + counted.count * sizeof *places->offsets);
    if (!places) {
        full = true;
        return NULL;
    }
    places->stack = stack;
    find_places(frame, places, counted.count);
    places->count = places->count < counted.count ? places->count : counted.count;
    while (!atomic_compare_exchange_weak(&buckets[stack % BUCKETS], &places->next, places))
        continue;
    return places;
}

const RegisterPlaces *register_places_of(const WrapperFrame *frame, uint32_t stack)
{
    for (const RegisterPlaces *places = buckets[stack % BUCKETS]; places; places = places->next)
        if (places->stack == stack)
            return places;
    return full ? NULL : learn(frame, stack);
}

void register_places_reset(void)
{
    for (size_t i = 0; i < BUCKETS; i++)
        if (RELAXED(buckets[i]))
            buckets[i] = NULL;
    arena_reset(&arena);
    full = false;
}

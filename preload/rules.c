#include "preload/rules.h"

#include "preload/arena.h"
#include "preload/real.h"
#include "preload/ring.h"

#include <dlfcn.h>

enum { BUCKET_BITS = 13 };

typedef struct Known {
    struct Known *next;
    struct Known *next_unloadable;
    _Atomic uint64_t key; /* 0 once void */
    const struct link_map *module;
    Lesson lesson;
} Known;

_Atomic uint32_t rules_epoch = 1, rules_unloads = 1;

static _Atomic(Known *) buckets[1 << BUCKET_BITS];
static _Atomic(Known *) unloadable;
static Arena arena;

/* _dl_find_object is the one loader function made for this: no lock, safe in a signal handler. */
static const struct link_map *module_at(uint64_t address)
{
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) == 0 ? found.dlfo_link_map : NULL;
}

bool rules_is_generated(uint64_t pc)
{
    return !module_at(pc - 1);
}

static uint64_t key_of(uint64_t pc, bool interrupted)
{
    return pc << 1 | interrupted;
}

static uint64_t address_of(uint64_t key)
{
    return key & 1 ? key >> 1 : (key >> 1) - 1;
}

static _Atomic(Known *) *bucket_of(uint64_t key)
{
    return &buckets[key * 0x9e3779b97f4a7c15 >> (64 - BUCKET_BITS)];
}

static void keep(uint64_t key, const struct link_map *module, const Lesson *lesson)
{
    Known *known = arena_take(&arena, sizeof *known);
    if (!known)
        return;
    known->key = key;
    known->module = module;
    known->lesson = *lesson;
    if (lesson->unloadable)
        while (!atomic_compare_exchange_weak(&unloadable, &known->next_unloadable, known))
            continue;
    _Atomic(Known *) *bucket = bucket_of(key);
    Known *first = *bucket;
    do {
        known->next = first;
        while (known->next && !known->next->key)
            known->next = known->next->next;
    } while (!atomic_compare_exchange_weak(bucket, &first, known));
}

bool rules_find(uint64_t pc, bool interrupted, Lesson *lesson)
{
    const uint64_t key = key_of(pc, interrupted);
    for (const Known *known = *bucket_of(key); known && key; known = known->next) {
        if (RELAXED(known->key) == key) {
            *lesson = known->lesson;
            return true;
        }
    }
    const struct link_map *module = module_at(address_of(key));
    if (!module) {
        *lesson = (Lesson){.rule.kind = RULE_CUT, .site = SITE_GENERATED};
        return true;
    }
    const bool permanent = real_is_permanent(module);
    const RuleQuestion question = {pc, interrupted, permanent ? 0 : rules_unloads};
    Answer answer;
    if (!ring_ask((Slot){.kind = SLOT_ASK_RULE, .value = sizeof question}, &question, &answer))
        return false;
    *lesson = (Lesson){answer.rule, answer.value, !permanent};
    keep(key, module, lesson);
    return true;
}

void rules_forget(const void *leaving)
{
    const struct link_map *doomed = leaving ? module_at((uint64_t)leaving) : NULL;
    if (leaving && (!doomed || real_is_permanent(doomed)))
        return;
    rules_unloads++;
    bool voided = false;
    Known *last_kept = NULL;
    for (Known *known = unloadable; known; known = known->next_unloadable) {
        const uint64_t key = known->key;
        if (key && (known->module == doomed || module_at(address_of(key)) != known->module)) {
            known->key = 0;
            voided = true;
        }
        /* Skipping a void entry is right even if another thread is at the same work. */
        if (known->key || !last_kept)
            last_kept = known;
        else
            last_kept->next_unloadable = known->next_unloadable;
    }
    if (voided)
        rules_epoch++;
}

void rules_reset(void)
{
    for (size_t i = 0; i < sizeof buckets / sizeof *buckets; i++)
        if (RELAXED(buckets[i]))
            buckets[i] = NULL;
    unloadable = NULL;
    arena_reset(&arena);
}

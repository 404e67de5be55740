#include "preload/rules.h"

#include "preload/arena.h"
#include "preload/probe_objects.h"
#include "preload/real.h"
#include "preload/ring.h"

enum { BUCKET_BITS = 13 };

typedef struct RuleNode {
    struct RuleNode *next;
    struct RuleNode *next_unloadable;
    _Atomic uint64_t key; /* 0 once void */
    const struct link_map *module;
    CachedRule entry;
} RuleNode;

_Atomic uint32_t rules_epoch = 1, rules_unloads = 1;

static _Atomic(RuleNode *) buckets[1 << BUCKET_BITS];
static _Atomic(RuleNode *) unloadable;
static Arena arena;

/* _dl_find_object is the one loader function made for this: no lock, safe in a signal handler. */
static const struct link_map *module_at(uint64_t address)
{
    struct dl_find_object found;
    return probe_objects_find((void *)address, &found) == 0 ? found.dlfo_link_map : NULL;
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

static _Atomic(RuleNode *) *bucket_of(uint64_t key)
{
    return &buckets[key * 0x9e3779b97f4a7c15 >> (64 - BUCKET_BITS)];
}

static void keep(uint64_t key, const struct link_map *module, const CachedRule *entry)
{
    RuleNode *cached = arena_take(&arena, sizeof *cached);
    if (!cached)
        return;
    cached->key = key;
    cached->module = module;
    cached->entry = *entry;
    if (entry->unloadable)
        while (!atomic_compare_exchange_weak(&unloadable, &cached->next_unloadable, cached))
            continue;
    _Atomic(RuleNode *) *bucket = bucket_of(key);
    RuleNode *first = *bucket;
    do {
        cached->next = first;
        while (cached->next && !cached->next->key)
            cached->next = cached->next->next;
    } while (!atomic_compare_exchange_weak(bucket, &first, cached));
}

bool rules_find(uint64_t pc, bool interrupted, CachedRule *entry)
{
    const uint64_t key = key_of(pc, interrupted);
    for (const RuleNode *cached = *bucket_of(key); cached && key; cached = cached->next) {
        if (RELAXED(cached->key) == key) {
            *entry = cached->entry;
            return true;
        }
    }
    const struct link_map *module = module_at(address_of(key));
    if (!module) {
        *entry = (CachedRule){.rule.kind = RULE_CUT, .site = SITE_GENERATED};
        return true;
    }
    const bool permanent = real_is_permanent(module);
    const RuleQuestion question = {pc, interrupted, permanent ? 0 : rules_unloads};
    Answer answer;
    if (!ring_ask((Slot){.kind = SLOT_ASK_RULE, .value = sizeof question}, &question, &answer))
        return false;
    *entry = (CachedRule){answer.rule, answer.value, !permanent};
    keep(key, module, entry);
    return true;
}

void rules_forget(const void *leaving)
{
    const struct link_map *unloading = leaving ? module_at((uint64_t)leaving) : NULL;
    if (leaving && (!unloading || real_is_permanent(unloading)))
        return;
    rules_unloads++;
    bool voided = false;
    RuleNode *last_kept = NULL;
    for (RuleNode *cached = unloadable; cached; cached = cached->next_unloadable) {
        const uint64_t key = cached->key;
        if (key && (cached->module == unloading || module_at(address_of(key)) != cached->module)) {
            cached->key = 0;
            voided = true;
        }
        /* Skipping a void entry is right even if another thread is at the same work. */
        if (cached->key || !last_kept)
            last_kept = cached;
        else
            last_kept->next_unloadable = cached->next_unloadable;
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

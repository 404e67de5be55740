#include "preload/rules.h"

#include "eh_frame.h"
#include "preload/arena.h"
#include "preload/kernel.h"
#include "preload/probe_objects.h"
#include "preload/python_runtime.h"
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

HOT_DATA _Atomic uint32_t rules_epoch = 1, rules_unloads = 1;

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

static const RuleNode *find_kept(uint64_t key)
{
    for (const RuleNode *cached = *bucket_of(key); cached && key; cached = cached->next)
        /* A module may since have been loaded where generated code was. */
        if (RELAXED(cached->key) == key && (cached->module || !module_at(address_of(key))))
            return cached;
    return NULL;
}

static RuleQuestion question_of(uint64_t pc, bool interrupted, const struct link_map *module)
{
    if (!module)
        return (RuleQuestion){pc, interrupted, UNLOADS_OF_GENERATED_CODE};
    return (RuleQuestion){pc, interrupted, real_is_permanent(module) ? 0 : rules_unloads};
}

static CachedRule keep_answer(uint64_t key, const struct link_map *module, const Answer *answer)
{
    const CachedRule entry = {answer->rule, answer->value, module && !real_is_permanent(module),
                              module && python_runtime_is_in(module)};
    keep(key, module, &entry);
    return entry;
}

/* Not inlined, so that its locals are off the stack while a question is asked. */
__attribute__((noinline)) static bool read_own_rule(uint64_t pc, Rule *rule)
{
    struct dl_find_object found;
    return RELAXED(shim.is_server) && probe_objects_find((void *)(pc - 1), &found) == 0 &&
           real_is_permanent(found.dlfo_link_map) &&
           eh_frame_rule((uintptr_t)found.dlfo_eh_frame, pc, kernel_can_read, rule);
}

static bool answer_alone(uint64_t pc, Answer *answer)
{
    if (!read_own_rule(pc, &answer->rule))
        return false;
    answer->value = new_site();
    const Slot note = {
        .kind = SLOT_CODE_SITE, .stack = answer->value, .object = pc, .value = sizeof(Rule)};
    return ring_note(note, &answer->rule);
}

bool rules_find(uint64_t pc, bool interrupted, CachedRule *entry)
{
    const uint64_t key = key_of(pc, interrupted);
    const RuleNode *cached = find_kept(key);
    if (cached) {
        *entry = cached->entry;
        return true;
    }
    const struct link_map *module = module_at(address_of(key));
    /* A signal can find generated code anywhere, also before it has set its frame pointer. */
    if (!module && interrupted) {
        *entry = (CachedRule){.rule.kind = RULE_CUT, .site = SITE_GENERATED};
        return true;
    }
    const RuleQuestion question = question_of(pc, interrupted, module);
    Answer answer;
    if ((interrupted || !answer_alone(pc, &answer)) &&
        !ring_ask((Slot){.kind = SLOT_ASK_RULE, .value = sizeof question}, &question, &answer))
        return false;
    *entry = keep_answer(key, module, &answer);
    return true;
}

static bool is_listed(const RuleSlot *slots, uint32_t count, uint64_t pc)
{
    while (count > 0 && slots[count - 1].question.pc != pc)
        count--;
    return count > 0;
}

/* Adds to the first slot's question, which is about `running`, and returns how many there are. A
 * stale word may point into a module that is being unloaded, so others must be permanent. */
static uint32_t guess_callers(const struct link_map *running, uintptr_t sp, uintptr_t end,
                              RuleSlot *slots)
{
    enum { SEARCHED_BYTES = 16 << 10, ENOUGH_KNOWN = 6 };
    uint32_t count = 1, known = 0;
    end = end - sp < SEARCHED_BYTES ? end : sp + SEARCHED_BYTES;
    for (; sp < end && count < MAX_RULE_SLOTS && known < ENOUGH_KNOWN; sp += sizeof sp) {
        /* The program may have put a guard page among its locals. */
        if (sp % PAGE_BYTES == 0 && !kernel_can_read(sp))
            break;
        const uint64_t word = *(const uint64_t *)sp;
        const struct link_map *module =
            word >= LOWEST_ADDRESS && word < ADDRESS_LIMIT ? module_at(word - 1) : NULL;
        if (!module || (module != running && !real_is_permanent(module)))
            continue;
        if (find_kept(key_of(word, false)))
            known++;
        else if (!is_listed(slots, count, word))
            slots[count++] = (RuleSlot){.question = question_of(word, false, module)};
    }
    return count;
}

void rules_learn_ahead(uint64_t pc, uintptr_t sp, uintptr_t end, RuleSlot room[MAX_RULE_SLOTS])
{
    const struct link_map *module = find_kept(key_of(pc, false)) ? NULL : module_at(pc - 1);
    if (!module || sp >= end)
        return;
    Answer own;
    if (answer_alone(pc, &own)) {
        keep_answer(key_of(pc, false), module, &own);
        return;
    }
    room[0] = (RuleSlot){.question = question_of(pc, false, module)};
    const uint32_t count = guess_callers(module, sp, end, room);
    for (uint32_t i = 0; i < count; i++)
        room[i].answered_pc = 0;
    if (!ring_ask((Slot){.kind = SLOT_ASK_RULES, .value = count * sizeof *room}, room,
                  &(Answer){0}))
        return;
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t asked = room[i].question.pc;
        const volatile RuleSlot *slot = ring_written_slot(count - i);
        const Answer answer = slot->answer;
        /* Read last, as the collector frees the pages of a ring that has long been idle. */
        if (slot->answered_pc == asked)
            keep_answer(key_of(asked, false), module_at(asked - 1), &answer);
    }
}

void rules_forget(const void *leaving)
{
    const struct link_map *unloading = leaving ? module_at((uint64_t)leaving) : NULL;
    if (leaving && (!unloading || real_is_permanent(unloading)))
        return;
    rules_unloads++;
    const struct link_map *python = python_runtime.module;
    if (python && RELAXED(python_runtime.bytes) &&
        (python == unloading || module_at(python_runtime.start) != python))
        python_runtime_forget();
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

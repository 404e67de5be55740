#include "preload/walk.h"

#include "preload/bounds.h"
#include "preload/kernel.h"
#include "preload/own_memory.h"
#include "preload/pool.h"
#include "preload/python_frames.h"
#include "preload/rules.h"
#include "preload/thread.h"
#include "step.h"

enum { MAX_CHECKS = 3 * MAX_FRAMES };

/* Far too large for a small thread's stack. */
typedef struct {
    Walk walk; /* first, so that read_word can find the rest */
    uintptr_t base;
    Window window;
    bool repeatable; /* the checks alone decide this stack */
    bool unloadable;
    uint8_t traits;
    CPythonGroups python; /* those that are yet to be placed */
    bool switched;
    uintptr_t outermost; /* as for STACK_IS_SWITCHED */
    uint32_t check_count, site_count;
    RuleSlot questions[MAX_RULE_SLOTS];
    uint32_t sites[MAX_FRAMES];
    WordCheck checks[MAX_CHECKS];
} Scratch;

static TokenPool pool;
static Scratch *scratches[POOL_SIZE];

static bool read_word(Walk *walk, uint64_t address, ReadKind kind, uint64_t *value)
{
    Scratch *scratch = (Scratch *)walk;
    if (!bounds_admit(&scratch->window, address)) {
        scratch->repeatable = false;
        return false;
    }
    *value = *(const uint64_t *)address;
    const uint64_t offset = address - scratch->base;
    if (offset > INT32_MAX || scratch->check_count == MAX_CHECKS) {
        scratch->repeatable = false;
        return true;
    }
    const bool relative = kind == READ_POINTER;
    scratch->checks[scratch->check_count++] =
        (WordCheck){.offset = (uint32_t)offset | (relative ? CHECK_RELATIVE : 0),
                    .value = *value - (relative ? scratch->base : 0)};
    return true;
}

static void begin(Scratch *scratch, const WrapperFrame *frame, PythonFrames python)
{
    scratch->walk = walk_from_frame(frame);
    scratch->walk.read = read_word;
    scratch->base = (uintptr_t)frame;
    scratch->window = (Window){scratch->base, bounds_end(scratch->base)};
    scratch->repeatable = true;
    scratch->unloadable = scratch->switched = false;
    scratch->traits = 0;
    scratch->python = python.digest ? python_frames_groups(python) : (CPythonGroups){0};
    scratch->outermost = scratch->walk.sp;
    scratch->check_count = scratch->site_count = 0;
    read_word(&scratch->walk, (uint64_t)&frame->return_address, READ_CODE, &scratch->walk.pc);
}

static bool may_be_own_stack(uintptr_t sp)
{
    return sp >= self.stack_floor && sp < self.stack_top;
}

/* A signal handler belongs to the stack that it interrupted, wherever it runs. */
static void note_step(Scratch *scratch, const Rule *rule)
{
    const uintptr_t sp = scratch->walk.sp;
    scratch->switched |=
        rule->kind != RULE_SIGNAL && !may_be_own_stack(scratch->outermost) && may_be_own_stack(sp);
    if (!scratch->switched)
        scratch->outermost = sp;
}

/* The frame that began at `sp` has just been added, and stepped from. */
static void replace_by_python(Scratch *scratch, uintptr_t sp)
{
    scratch->traits |= HAS_INTERPRETER;
    uint32_t count = scratch->site_count - 1;
    if (cpython_take_group(&scratch->python, sp, scratch->walk.sp, scratch->sites, &count,
                           MAX_FRAMES))
        scratch->site_count = count;
}

static StepResult walk_frames(Scratch *scratch)
{
    Walk *walk = &scratch->walk;
    StepResult result = STEP_DONE;
    while (result == STEP_DONE) {
        CachedRule entry;
        if (scratch->site_count == MAX_FRAMES)
            return STEP_CUT;
        if (!walk->interrupted && walk->sp >= scratch->window.start)
            rules_learn_ahead(walk->pc, walk->sp, scratch->window.end, scratch->questions);
        if (!rules_find(walk->pc, walk->interrupted, &entry)) {
            scratch->repeatable = false;
            return STEP_CUT;
        }
        scratch->sites[scratch->site_count++] = entry.site;
        scratch->unloadable |= entry.unloadable;
        if (entry.site == SITE_GENERATED && entry.rule.kind == RULE_CUT)
            scratch->traits |= ENDS_IN_GENERATED_CODE;
        /* A signal can come anywhere, so such a stack is not worth its memory. */
        if (entry.rule.kind == RULE_SIGNAL)
            scratch->repeatable = false;
        const uintptr_t sp = walk->sp;
        result = walk_step(walk, &entry.rule);
        note_step(scratch, &entry.rule);
        if (entry.is_python)
            replace_by_python(scratch, sp);
    }
    return result;
}

typedef struct {
    const WrapperFrame *frame;
    PythonFrames python;
    bool may_last;
    Remember *remember; /* may be NULL */
} WalkOrder;

static bool will_last(const Scratch *scratch, const WalkOrder *order)
{
    return order->may_last && scratch->repeatable &&
           shim.region->next_stack < MAX_STACKS - MAX_RINGS;
}

static uint32_t walk_and_define(Scratch *scratch, const WalkOrder *order)
{
    const uint32_t epoch = rules_epoch;
    begin(scratch, order->frame, order->python);
    bool cut = walk_frames(scratch) == STEP_CUT;
    const bool lasts = will_last(scratch, order);
    /* A native stack that lasts is defined as it is, and python_stacks.c adds to it. */
    if (!lasts && scratch->traits & HAS_INTERPRETER && !order->python.digest) {
        begin(scratch, order->frame, python_frames_now(true));
        cut = walk_frames(scratch) == STEP_CUT;
    }
    const uint32_t id = lasts ? shim.region->next_stack++
                              : STACK_PASSING | (self.ring->passing_stacks++ % STACK_PASSING);
    const uint64_t extent = (scratch->outermost - scratch->base) & ~(uint64_t)STACK_FLAGS;
    const Slot definition = {.kind = SLOT_STACK,
                             .stack = id,
                             .object = extent | (cut ? STACK_IS_CUT : 0) |
                                       (scratch->switched ? STACK_IS_SWITCHED : 0),
                             .value = scratch->site_count * sizeof *scratch->sites};
    if (!ring_note(definition, scratch->sites))
        return STACK_UNKNOWN;
    if (lasts && order->remember)
        order->remember(scratch->checks, scratch->check_count, id, scratch->unloadable ? epoch : 0,
                        scratch->traits);
    return id;
}

/* Under a limit on memory, threads take turns with a few Scratch buffers. */
static uint32_t take_scratch(void)
{
    enum { FEW = 2 };
    uint32_t index = pool_take(&pool);
    if (index >= FEW && !scratches[index] && own_memory_is_limited()) {
        pool_give_back(&pool, index);
        index = pool_take_among(&pool, FEW);
    }
    if (!scratches[index])
        scratches[index] = own_memory_map(sizeof(Scratch));
    return index;
}

static uint32_t walk_with_scratch(const WalkOrder *order, uint8_t *traits)
{
    /* A handler that jumped out of here would keep the scratch, and a question, for ever. */
    HOLD_SIGNALS;
    if (!thread_join())
        return STACK_UNKNOWN;
    const uint64_t since = ring_now();
    const uint32_t index = take_scratch();
    const uint32_t id = scratches[index] ? walk_and_define(scratches[index], order) : STACK_UNKNOWN;
    *traits = scratches[index] ? scratches[index]->traits : 0;
    pool_give_back(&pool, index);
    ring_note_stall(since);
    return id;
}

uint32_t walk_stack(const WrapperFrame *frame, Remember *remember, uint8_t *traits)
{
    return walk_with_scratch(&(WalkOrder){frame, .may_last = remember, remember}, traits);
}

uint32_t walk_python_stack(const WrapperFrame *frame, PythonFrames frames, bool may_last)
{
    return walk_with_scratch(&(WalkOrder){frame, frames, may_last, NULL}, &(uint8_t){0});
}

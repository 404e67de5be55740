/* One step of a stack walk on x86-64: from a frame, by its rule, to its caller's. The shim walks
 * live stacks with it, and the collector copies of them. */
#pragma once

#include "cpu.h"
#include "rule.h"

#include <sys/ucontext.h>

typedef enum {
    READ_CODE,   /* a code address */
    READ_POINTER /* an address in the stack */
} ReadKind;

/* A register is fetched only when a rule needs it: what the walk never read cannot have decided
 * the stack, and rbp often holds data. */
typedef struct {
    enum { LAZY_LOST, LAZY_VALUE, LAZY_AT } how;
    uint64_t value; /* or its address */
} LazyValue;

typedef struct Walk {
    uint64_t pc, sp;
    bool interrupted; /* pc is the next instruction to run, and `context` has every register */
    uint64_t context; /* the address of a ucontext_t */
    LazyValue rbp, rbx;
    bool (*read)(struct Walk *walk, uint64_t address, ReadKind kind, uint64_t *value);
} Walk;

typedef enum { STEP_DONE, STEP_OUTERMOST, STEP_CUT } StepResult;

static inline uint64_t context_register(uint64_t context, int index)
{
    return context + offsetof(ucontext_t, uc_mcontext.gregs) + (uint64_t)index * sizeof(greg_t);
}

/* Begins at a wrapper's caller. The pc is left to be read from the frame. */
static inline Walk walk_from_frame(const WrapperFrame *frame)
{
    return (Walk){.sp = (uint64_t)frame->stack_arguments,
                  .rbp = {LAZY_AT, (uint64_t)&frame->caller_rbp},
                  .rbx = {LAZY_LOST, 0}};
}

/* Continues the walk at the interrupted frame that `context` describes. */
static inline bool walk_enter_context(Walk *walk, uint64_t context)
{
    walk->interrupted = true;
    walk->context = context;
    walk->rbp = (LazyValue){LAZY_AT, context_register(context, REG_RBP)};
    walk->rbx = (LazyValue){LAZY_AT, context_register(context, REG_RBX)};
    return walk->read(walk, context_register(context, REG_RIP), READ_CODE, &walk->pc) &&
           walk->read(walk, context_register(context, REG_RSP), READ_POINTER, &walk->sp);
}

/* Where the present frame's frame pointer was saved, or 0. */
static inline uint64_t walk_frame_pointer_place(const Walk *walk)
{
    return walk->rbp.how == LAZY_AT ? walk->rbp.value : 0;
}

static inline bool walk_fetch(Walk *walk, LazyValue *held, uint64_t *value)
{
    if (held->how == LAZY_AT && walk->read(walk, held->value, READ_POINTER, &held->value))
        held->how = LAZY_VALUE;
    *value = held->value;
    return held->how == LAZY_VALUE;
}

static inline bool walk_register(Walk *walk, uint8_t number, uint64_t *value)
{
    static const uint8_t in_context[REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
        REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    if (number == REGISTER_RSP) {
        *value = walk->sp;
        return true;
    }
    if (number == REGISTER_RBP || number == REGISTER_RBX)
        return walk_fetch(walk, number == REGISTER_RBP ? &walk->rbp : &walk->rbx, value);
    return walk->interrupted && number < REGISTER_COUNT &&
           walk->read(walk, context_register(walk->context, in_context[number]), READ_POINTER,
                      value);
}

static inline LazyValue walk_restored(Walk *walk, const LazyValue *current, SavedRegister saved,
                                      uint64_t frame)
{
    uint64_t rbp = 0;
    if (saved.kind == SAVED_NOT)
        return *current;
    if (saved.kind == SAVED_AT_FRAME)
        return (LazyValue){LAZY_AT, frame + (uint64_t)(int64_t)saved.offset};
    if (saved.kind == SAVED_AT_RBP && walk_fetch(walk, &walk->rbp, &rbp))
        return (LazyValue){LAZY_AT, rbp + (uint64_t)(int64_t)saved.offset};
    return (LazyValue){LAZY_LOST, 0};
}

static inline StepResult walk_step(Walk *walk, const Rule *rule)
{
    if (rule->kind == RULE_OUTERMOST)
        return STEP_OUTERMOST;
    if (rule->kind == RULE_SIGNAL)
        return walk_enter_context(walk, walk->sp) ? STEP_DONE : STEP_CUT;
    uint64_t frame = 0;
    if ((rule->kind != RULE_OFFSET && rule->kind != RULE_INDIRECT) ||
        !walk_register(walk, rule->base, &frame))
        return STEP_CUT;
    frame += (uint64_t)(int64_t)rule->offset;
    if (rule->kind == RULE_INDIRECT) {
        if (!walk->read(walk, frame, READ_POINTER, &frame))
            return STEP_CUT;
        frame += (uint64_t)(int64_t)rule->addend;
    }
    if (frame <= walk->sp)
        return STEP_CUT;
    const LazyValue rbx = walk_restored(walk, &walk->rbx, rule->rbx, frame);
    walk->rbp = walk_restored(walk, &walk->rbp, rule->rbp, frame);
    walk->rbx = rbx;
    walk->sp = frame;
    walk->interrupted = false;
    if (!walk->read(walk, frame - sizeof frame, READ_CODE, &walk->pc))
        return STEP_CUT;
    return walk->pc ? STEP_DONE : STEP_OUTERMOST;
}

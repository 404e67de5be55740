/* The stacks that one Region's shims know by id. A shim defines each only once, so the definition
 * is kept for later traces, which get the stack when one of their events has it. */
#pragma once

#include "collector/capture/code.h"

/* What tells whether one call may lie inside another. */
typedef struct {
    const uint32_t *numbers; /* of its sites, innermost first; NULL unless it is remembered */
    int64_t extent;          /* the distance to its outermost frame */
    uint32_t depth;
    bool cut;
    bool can_expire;
    bool is_of_thread; /* it leads to the start of a thread */
} StackOutline;

typedef struct {
    GArray *in_trace;       /* StackId by the shim's id, or NO_ID */
    GPtrArray *definitions; /* StackOutline by the same, or NULL */
    GArray *expiring;       /* the ids of those with generated code, as uint32_t */
    uint64_t reviews;       /* as jit_table_reviews(), when those were last forgotten */
} RememberedStacks;

void remembered_stacks_init(RememberedStacks *stacks);
void remembered_stacks_clear(RememberedStacks *stacks);

/* `stack` is what code_stack() made of the outline, which is copied. A first definition stays. */
void remembered_stacks_define(RememberedStacks *stacks, uint32_t id, StackId stack,
                              const StackOutline *outline);

/* NULL unless it has been defined. Borrowed until remembered_stacks_clear(). */
static inline const StackOutline *remembered_stacks_outline(const RememberedStacks *stacks,
                                                            uint32_t id)
{
    return id < stacks->definitions->len ? stacks->definitions->pdata[id] : NULL;
}

/* NO_ID unless the present trace has it already. */
static inline StackId remembered_stacks_peek(const RememberedStacks *stacks, uint32_t id)
{
    return id < stacks->in_trace->len ? g_array_index(stacks->in_trace, StackId, id) : NO_ID;
}

/* NO_ID unless it has been defined. */
StackId remembered_stacks_get(RememberedStacks *stacks, Code *code, uint32_t id);

/* Forgets the trace's stacks that have generated code, if that has been reviewed since. */
void remembered_stacks_expire(RememberedStacks *stacks, const Code *code);

/* Another trace has begun. */
void remembered_stacks_restart(RememberedStacks *stacks);

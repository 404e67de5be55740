/* The stacks that one Region's shims know by id. A shim defines each only once, so the definition
 * is kept for later traces, which get the stack when one of their events has it. */
#pragma once

#include "collector/capture/code.h"

typedef struct {
    GArray *in_trace; /* StackId by the shim's id, or NO_ID */
    GHashTable *definitions;
} RememberedStacks;

void remembered_stacks_init(RememberedStacks *stacks);
void remembered_stacks_clear(RememberedStacks *stacks);

/* `stack` is what code_stack() made of the rest. */
void remembered_stacks_define(RememberedStacks *stacks, uint32_t id, StackId stack,
                              const uint32_t *numbers, size_t count, bool cut);

/* NO_ID unless the present trace has it already. */
static inline StackId remembered_stacks_peek(const RememberedStacks *stacks, uint32_t id)
{
    return id < stacks->in_trace->len ? g_array_index(stacks->in_trace, StackId, id) : NO_ID;
}

/* NO_ID unless it has been defined. */
StackId remembered_stacks_get(RememberedStacks *stacks, Code *code, uint32_t id);

/* Another trace has begun. */
void remembered_stacks_restart(RememberedStacks *stacks);

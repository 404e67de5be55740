/* Gives the stack of a stopped thread its Python frames, as the shim does at a call. */
#pragma once

#include "collector/capture/address_space.h"

typedef struct {
    pid_t tid;
    uint64_t handle;
    uint32_t *numbers;              /* innermost first, with room for MAX_FRAMES */
    const uint64_t *stack_pointers; /* of each of those frames */
    uint32_t count;
    bool cut;
} NativeStack;

/* Changes `numbers`, `count` and `cut`, unless the stack has no Python frames. */
void python_stack_complete(Code *code, const AddressSpace *space, NativeStack *stack);

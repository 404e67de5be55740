/* Gives the stack of a stopped or sampled thread its Python frames, as the shim does at a call. */
#pragma once

#include "collector/capture/address_space.h"
#include "preload/cpython.h"

typedef struct {
    pid_t tid;
    uint64_t handle;
    uint32_t *numbers;              /* innermost first, with room for MAX_FRAMES */
    const uint64_t *stack_pointers; /* of each of those frames */
    uint32_t count;
    bool cut;
} NativeStack;

/* Changes `numbers`, `count` and `cut`, unless the groups do not belong in the stack. */
void python_stack_merge(NativeStack *stack, CPythonGroups groups);

/* The same with the frames that a stopped thread has now. */
void python_stack_complete(Code *code, const AddressSpace *space, NativeStack *stack);

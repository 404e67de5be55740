/* A walk over the stack of a thread that ptrace holds, which reads that a few pages at a time. */
#pragma once

#include "instructions.h"
#include "preload/layout.h"
#include "preload/step.h"

typedef struct {
    Walk walk; /* first, so that its `read` can find the rest */
    int memory;
    ucontext_t context;
    uint64_t start, size;
    uint8_t bytes[2 * PAGE_BYTES];
} StackCopy;

/* Returns the walk, at the frame that `registers` describe. `memory` is the process's mem file. */
Walk *stack_copy_begin(StackCopy *copy, int memory, const Registers *registers);

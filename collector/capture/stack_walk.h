/* The collector's one stack walk, for a thread that ptrace has stopped or for a sample. */
#pragma once

#include "preload/layout.h"
#include "step.h"

/* A process's mem file, or -1 and a copy of the stack from the stack pointer up. */
typedef struct {
    int fd;
    const void *copy;
    uint64_t size;
} StackMemory;

/* Is shown each frame, innermost first, and returns the rule that leads to its caller. */
typedef Rule FrameVisitor(const Walk *frame, void *context);

/* Returns whether the stack was cut, as it is after `limit` frames. `end_sp` may be NULL. */
bool stack_walk(mcontext_t registers, StackMemory memory, uint32_t limit, FrameVisitor *visit,
                void *context, uint64_t *end_sp);

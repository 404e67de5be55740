/* What a call's frames held in their callee-saved registers, and the stack that it ran on. */
#pragma once

#include "trace/vocabulary.h"

enum { MAX_CONTEXT_POINTERS = 192 };

/* As the writer is given it. */
typedef struct {
    ProcessId process;
    uint64_t coroutine; /* an address that stands for its stack, or 0 for the thread's own */
    const uint64_t *addresses;
    uint32_t count; /* at most MAX_CONTEXT_POINTERS; they may repeat, and be 0 */
    /* Whether an address is to be kept. Answers are remembered for a while. */
    bool (*is_wanted)(void *data, uint64_t address);
    void *data;
} RawContext;

/* As the reader gives it. An id stands for an address in one process, and is never 0. */
typedef struct {
    uint32_t coroutine; /* or 0 */
    uint32_t count;
    const uint32_t *pointers; /* distinct and ascending */
} TraceContext;

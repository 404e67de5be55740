/* Gathers a call's context pointers during a stack walk from outside. */
#pragma once

#include "collector/capture/stack_walk.h"
#include "trace/call_context.h"

typedef struct {
    uint64_t addresses[MAX_CONTEXT_POINTERS]; /* as in a RawContext */
    uint32_t count;
    uint16_t saved_words; /* by the rule that leads to the next frame */
} SavedPointers;

/* Begins with the registers themselves. */
void saved_pointers_begin(SavedPointers *pointers, const mcontext_t *registers);

/* For each frame, innermost first, with the rule that leads to its caller. */
void saved_pointers_add_frame(SavedPointers *pointers, const Walk *frame, const Rule *rule);

void saved_pointers_drop_stack(SavedPointers *pointers, uint64_t start, uint64_t end);

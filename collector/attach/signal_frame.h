/* Signal frames, written into another process for rt_sigreturn to take. */
#pragma once

#include "collector/attach/remote.h"
#include "instructions.h"

enum { MAX_XSAVE_BYTES = 16384, MAX_SIGNAL_FRAME_BYTES = MAX_XSAVE_BYTES + 2048 };

typedef struct {
    Registers registers;
    uint64_t mask;
    size_t xsave_bytes; /* 0 to have the extended registers reset */
    char xsave[MAX_XSAVE_BYTES];
} SavedState;

/* Writes a frame below `top`. Returns the stack pointer with which rt_sigreturn restores `state`,
 * or 0. */
uint64_t signal_frame_push(const Remote *remote, const SavedState *state, uint64_t top);

/* The code in libc that calls rt_sigreturn, or 0. */
uint64_t signal_frame_find_restorer(const Remote *remote);

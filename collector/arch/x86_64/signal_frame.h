/* Signal frames, written into another process for rt_sigreturn to take. */
#pragma once

#include "registers.h"

/* Every signal handler returns to this code in libc: mov $SYS_rt_sigreturn, %rax; syscall. */
#define RESTORER_CODE "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"
/* What /proc says of a thread that has a shadow stack. */
#define SHADOW_STACK_STATUS "\nx86_Thread_features:\tshstk"

enum { MAX_XSAVE_BYTES = 16384, MAX_SIGNAL_FRAME_BYTES = MAX_XSAVE_BYTES + 2048 };

typedef struct {
    Registers registers;
    uint64_t mask;
    size_t xsave_bytes; /* 0 to have the extended registers reset */
    char xsave[MAX_XSAVE_BYTES];
} SavedState;

/* Writes a frame below `top`. Returns the stack pointer with which rt_sigreturn restores `state`,
 * or 0. */
uint64_t signal_frame_push(int memory, const SavedState *state, uint64_t top);

/* These read and write all of a stopped thread's state but `registers`. */
bool signal_frame_save(pid_t tid, SavedState *state);
void signal_frame_restore(pid_t tid, SavedState *state);

/* Where the interrupted pc is saved, given the stack pointer as a handler has just returned. */
uint64_t signal_frame_pc_place(uint64_t sp);

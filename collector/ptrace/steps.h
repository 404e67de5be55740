/* Builds a Continuation, one system call at a time. */
#pragma once

#include "collector/ptrace/syscalls.h"
#include "preload/continuation.h"

typedef struct {
    const Target *target;
    const Syscall *call;
    Continuation continuation;
    uint64_t address; /* where that will lie */
    unsigned count;
} Steps;

/* `deadline_us` is by CLOCK_MONOTONIC, or 0. */
Steps steps_begin(const Target *target, const Syscall *call, const Registers *registers,
                  int64_t deadline_us);

/* The thread's address for a field of `continuation`. */
uint64_t steps_address(const Steps *steps, const void *field);

/* A step leads to the one that is added next if its result is `expected`, and else ends the call.
 */
ContinuationStep *steps_add(Steps *steps, long number, const uint64_t arguments[STEP_ARGUMENTS],
                            uint64_t expected);

/* Adds the original call, with what is left of a timeout in its arguments. */
ContinuationStep *steps_add_call(Steps *steps, uint64_t expected);

/* Adds a poll of the call's channel until the deadline. Returns NULL if the thread may not poll. */
ContinuationStep *steps_add_poll(Steps *steps);

/* Ends the call after the last step that was added. */
void steps_end(Steps *steps);

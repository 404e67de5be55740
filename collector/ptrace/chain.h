/* Builds a Continuation, one system call at a time. */
#pragma once

#include "collector/ptrace/syscalls.h"
#include "continuation.h"

typedef struct {
    const Target *target;
    const Syscall *call;
    Continuation continuation;
    uint64_t address; /* where that will lie, or 0 if there is no room */
    unsigned count;
} Chain;

/* `deadline_us` is by CLOCK_MONOTONIC, or 0. */
Chain chain_begin(const Target *target, const Syscall *call, const Registers *registers,
                  int64_t deadline_us);

/* The thread's address for a field of `continuation`. */
uint64_t chain_address(const Chain *chain, const void *field);

/* A step leads to the one that is added next if its result is `expected`, and else ends the call.
 */
ContinuationStep *chain_add(Chain *chain, long number, const uint64_t arguments[STEP_ARGUMENTS],
                            uint64_t expected);

/* Adds the original call, with what is left of a timeout in its arguments. */
ContinuationStep *chain_add_call(Chain *chain, uint64_t expected);

/* Adds a poll of the call's file until the deadline. Returns NULL if the thread may not poll. */
ContinuationStep *chain_add_poll(Chain *chain);

/* Ends the call after the last step that was added. */
void chain_end(Chain *chain);

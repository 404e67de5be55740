/* Moves a stopped thread into and out of the stub of continuation.h. */
#pragma once

#include "collector/ptrace/target.h"
#include "continuation.h"
#include "registers.h"

/* Returns where the thread can keep a Continuation, or 0 if there is no place for it or the stub.
 */
uint64_t stub_find_room(const Target *target, uint64_t thread_pointer, uint64_t sp);

/* Leaves the thread as if its first step had been interrupted, so that a handler which is due still
 * ends the call. False, with the thread as it was, if it cannot enter. */
bool stub_enter(const Target *target, const Registers *registers, Continuation *continuation,
                uint64_t address);

/* Whether the thread is in one of the stub's system calls. If so, `continuation` is filled in. */
bool stub_find(const Target *target, const Registers *registers, Continuation *continuation);

/* Gives such a thread, and `registers`, the values of the original call, with what has been done
 * so far as its result, or EINTR. False if the step has a result that the stub must act on. */
bool stub_leave(const Target *target, Registers *registers, const Continuation *continuation);

/* Whether a thread whose stack pointer is `sp` is finishing the call that it made at that place. */
bool stub_continues(pid_t tid, uint64_t thread_pointer, uint64_t sp, uint64_t call_sp,
                    uint64_t call_pc);

/* Forgets the stub's address, as the shim may have been loaded since. */
void stub_forget(void);

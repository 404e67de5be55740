/* A stopped thread's registers, and the system call that they show. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/ucontext.h>
#include <sys/user.h>

typedef struct user_regs_struct Registers;
typedef unsigned long long Register; /* the type of one of them */

enum { ARGUMENT_REGISTERS = 6, SYSCALL_ARGUMENTS = 6, RED_ZONE = 128 };

/* The kernel's own results for a call that it will make again. A handler turns the last two into
 * EINTR, and the first too unless it has SA_RESTART. */
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514, ERESTART_RESTARTBLOCK = 516 };

bool machine_get(pid_t tid, Registers *registers);
bool machine_set(pid_t tid, const Registers *registers);

uint64_t machine_pc(const Registers *registers);
void machine_set_pc(Registers *registers, uint64_t pc);
uint64_t machine_sp(const Registers *registers);
void machine_set_sp(Registers *registers, uint64_t sp);
uint64_t machine_thread_pointer(const Registers *registers);
/* The register that holds a Continuation's address in the stub of continuation.h. */
uint64_t machine_stub_base(const Registers *registers);
void machine_set_stub_base(Registers *registers, uint64_t address);
int64_t machine_result(const Registers *registers);
void machine_set_result(Registers *registers, int64_t result);
uint64_t machine_argument(const Registers *registers, unsigned position);
bool machine_is_native(const Registers *registers);

/* The system call that the thread is in, or -1. */
long machine_syscall(const Registers *registers);
uint64_t machine_syscall_argument(const Registers *registers, unsigned position);

/* Sets the call that the thread is in, and its first `count` arguments. */
void machine_set_syscall(Registers *registers, long number, const uint64_t *arguments,
                         unsigned count);
/* Makes it the call of the instruction that ends at `pc`. */
void machine_set_syscall_return(Registers *registers, uint64_t pc);
/* Has a thread that has just made a system call make this one next. */
void machine_repeat_syscall(Registers *registers, long number, const uint64_t *arguments,
                            unsigned count);

/* Whether the kernel will make the call again, unless a handler runs. */
bool machine_will_restart(const Registers *registers);

/* Returns the registers with which the thread would go on, such a restart included. */
Registers machine_resumption(Registers registers);

/* Whether the thread is about to make its last system call again. If so, this changes `registers`
 * to those of a thread that was interrupted in that call. */
bool machine_undo_restart(Registers *registers);

/* Makes its result final: the kernel will not restart it. */
void machine_leave_syscall(Registers *registers);

/* Sends the thread elsewhere, with the flags that a function expects. */
void machine_divert(Registers *registers, uint64_t pc, uint64_t sp);
bool machine_set_call(Registers *registers, int memory, uint64_t function,
                      const uint64_t arguments[3], uint64_t return_to);

/* The registers as a signal handler would be given them. */
mcontext_t machine_context(const Registers *registers);
/* Searches a copy of the stack at `address`. Returns the index of the first frame's pc, or 0. */
size_t machine_find_signal_frame(const uint64_t *words, size_t count, uint64_t address);

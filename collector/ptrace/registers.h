/* A stopped thread's registers on x86-64, and the system call that they show. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

typedef struct user_regs_struct Registers;

enum { SYSCALL_ARGUMENTS = 6 };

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
int64_t machine_result(const Registers *registers);
void machine_set_result(Registers *registers, int64_t result);

/* The system call that the thread is in, or -1. */
long machine_syscall(const Registers *registers);
uint64_t machine_syscall_argument(const Registers *registers, unsigned position);

/* Sets the call and its first five arguments. */
void machine_set_syscall(Registers *registers, long number, const uint64_t arguments[5]);

/* Whether the kernel will make the call again, unless a handler runs. */
bool machine_will_restart(const Registers *registers);

/* Makes its result final: the kernel will not restart it. */
void machine_leave_syscall(Registers *registers);

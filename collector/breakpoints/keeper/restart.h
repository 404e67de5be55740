/* A traced thread is woken by signals that it ignores, and by its tracer. Most system calls then
 * resume by themselves. This resumes those that would fail with EINTR. */
#pragma once

#include "collector/breakpoints/keeper/nap.h"

/* The kernel's own code for "restart, unless a handler runs: then EINTR". */
enum { ERESTARTNOHAND = 514 };

typedef struct {
    bool following; /* a resumed call, by PTRACE_SYSCALL, to know whether it is still the same */
    uint64_t pc, sp;
    int64_t deadline_us; /* or 0 */
    Nap nap;
} Restart;

/* Brings about a stop for the tracer. */
void restart_interrupt(Restart *restart, pid_t tid);

/* At a stop for a signal or for the tracer. If a handler then runs, the call fails as it should. */
void restart_arrange(Restart *restart, pid_t pid, pid_t tid, int memory);

/* At a stop for a system call. */
void restart_follow(Restart *restart, pid_t tid);

/* At a stop for job control, after which these calls fail in an untraced program too. */
void restart_cancel(Restart *restart, pid_t tid);

/* A traced thread is woken by its tracer, and by signals that it ignores. Some system calls then
 * fail with EINTR, return a short count or start their timeout again. This has them end as they
 * would have in an untraced program, also if the tracer leaves first.
 *
 * Between restart_hold() and restart_resume() the thread's registers are those of the call that the
 * program made. At other times it may be in the stub, which does what is left of that call. */
#pragma once

#include "collector/ptrace/sleep.h"
#include "collector/ptrace/target.h"
#include "registers.h"

/* A recvmsg overwrites the size of its buffer for ancillary data, so that is read beforehand. */
typedef struct {
    uint64_t message, buffer; /* the addresses of the msghdr and of the buffer */
    uint32_t bytes;
    int64_t switches; /* the thread's count of voluntary ones, as it slept in that call */
} ControlBuffer;

typedef struct {
    ControlBuffer control;
    Sleep sleep;
    uint64_t thread_pointer; /* as at an earlier stop, or 0 */
    uint32_t control_bytes;  /* of the held call, or 0 */
    bool is_held;
    bool is_unfinished;  /* the held thread is in a call that it will go on with */
    int64_t began_us;    /* of that call, if its deadline is not known */
    int64_t deadline_us; /* or 0 */
    /* Resume it by PTRACE_SYSCALL. If another thread took the signal that woke this one, its call
     * would otherwise fail with no stop at all. */
    bool following;
    int64_t entered_us;       /* when the call that is being followed was entered, or 0 */
    int64_t first_entered_us; /* likewise, but kept while the kernel restarts that call */
} Restart;

/* Stops the thread by PTRACE_INTERRUPT. */
void restart_interrupt(Restart *restart, pid_t tid);

/* Does so if the thread sleeps in a call that a signal would change, and is not being followed.
 * Once a signal has woken it, nothing tells how much of its timeout had passed. */
void restart_anticipate(Restart *restart, const Target *target);

/* Call it at a stop for a signal, for job control or for the tracer. */
void restart_hold(Restart *restart, const Target *target);

/* Call it before the thread is continued or detached with this signal, or 0. A handler ends the
 * call as usual. */
void restart_resume(Restart *restart, const Target *target, int signal_number);

/* Replaces restart_resume() after job control, which ends these calls in an untraced program too.
 */
void restart_cancel(Restart *restart, const Target *target);

/* Call it at a stop for a system call. With `every_call`, one that is being entered is followed
 * too. */
void restart_follow(Restart *restart, const Target *target, bool every_call);

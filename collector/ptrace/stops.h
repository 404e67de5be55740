/* Queues the stops that waitpid reports, so that no thread is starved. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

typedef struct {
    pid_t tid;
    int status;
    uint64_t heard_us; /* when waitpid told of it, by CLOCK_MONOTONIC; or 0 */
} Stop;

/* False if there is none just now. */
bool stops_next(Stop *stop);

/* Waits for this thread's next stop. The others stay queued. */
Stop stops_await(pid_t tid);

void stops_put_back(Stop stop);

/* A PTRACE_EVENT_, or 0. */
static inline int stop_event(Stop stop)
{
    return WIFSTOPPED(stop.status) ? stop.status >> 16 : 0;
}

/* The signal that it is about to be given, or 0. */
static inline int stop_signal(Stop stop)
{
    return WIFSTOPPED(stop.status) && !stop_event(stop) ? WSTOPSIG(stop.status) : 0;
}

/* As PTRACE_O_TRACESYSGOOD marks a system call's stops. */
enum { SIGNAL_OF_SYSCALL = SIGTRAP | 0x80 };

/* The si_code of the signal that a thread is stopped for. */
int stop_cause(Stop stop);

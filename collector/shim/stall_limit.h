/* How long a thread of the program should wait for the collector.
 *
 * A starved collector runs often enough never to seem stopped, and would hold the program up at
 * every new stack. So each round that comes late shortens the wait, and rounds on time restore it.
 * Time spent running, or queueing for a processor, is not lateness: a program with many busy
 * threads causes that itself, and its threads queue as long. */
#pragma once

#include <stdint.h>

/* It starts as zeros. */
typedef struct {
    uint64_t round_ns;    /* when the last round began */
    uint64_t runnable_ns; /* as of the last late one */
    int64_t spent_ns;
} StallLimit;

/* How long the collector's threads have been running or ready to run, in all. */
typedef uint64_t RunnableClock(void);
uint64_t stall_limit_read_runnable_ns(void);

/* A round begins that was due `period_ns` after the last. */
void stall_limit_note_round(StallLimit *limit, uint64_t period_ns, uint64_t now_ns,
                            RunnableClock *runnable);

uint32_t stall_limit_ms(const StallLimit *limit);

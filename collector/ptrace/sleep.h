/* Since when a thread has slept, which the kernel forgets when it interrupts a timed wait. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

typedef struct {
    int64_t since_us; /* by CLOCK_MONOTONIC, and never too early; 0 if unknown */
    int64_t switches;
} Sleep;

/* Just before a sleeping thread is interrupted. */
Sleep sleep_measure(pid_t tid);

/* At the stop that follows: when its call began. That is the present, unless it is the same sleep.
 */
int64_t sleep_start_us(Sleep sleep, pid_t tid);

/* Finds when a thread fell asleep. The kernel forgets that when it interrupts a timed wait. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

typedef struct {
    int64_t since_us; /* by CLOCK_MONOTONIC, and never too early; 0 if unknown */
    int64_t switches;
} Sleep;

/* Call it just before a sleeping thread is interrupted. */
Sleep sleep_measure(pid_t tid);

/* Returns when the stopped thread's call began, or the present if it has run meanwhile. */
int64_t sleep_start_us(Sleep sleep, pid_t tid);

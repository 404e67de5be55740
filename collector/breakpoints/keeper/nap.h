/* How long a thread has slept, which the kernel forgets when it interrupts an epoll_wait. */
#pragma once

#include "collector/breakpoints/machine.h"

typedef struct {
    int64_t slept_ms; /* at least; 0 if unknown */
    int64_t switches;
} Nap;

/* Just before the thread is interrupted. */
Nap nap_measure(pid_t tid);

/* At the stop that follows, in a call that is about to be resumed. Takes that off its timeout. */
void nap_deduct(Nap nap, pid_t tid, Registers *registers);

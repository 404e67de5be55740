#pragma once

#include <sched.h>
#include <semaphore.h>
#include <stdint.h>

/* A thread is known to wait for work only if it was seen to do so outside a request, and on a busy
 * machine it may start late. glibc counts the waiters in the upper half of the first word. */
static void await_waiter(sem_t *semaphore)
{
    while (__atomic_load_n((uint64_t *)semaphore, __ATOMIC_ACQUIRE) >> 32 == 0)
        sched_yield();
}

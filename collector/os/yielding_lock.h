/* A mutex whose holder can let the waiting threads go first. Unlocking and locking again would not:
 * the holder has it back before a waiter has woken, and a busy one keeps it for seconds. */
#pragma once

#include <glib.h>

typedef struct {
    GMutex mutex;
    _Atomic guint waiters;
} YieldingLock;

/* Returns the mutex, which is to be unlocked as usual. */
static inline GMutexLocker *yielding_lock_take(YieldingLock *lock)
{
    if (!g_mutex_trylock(&lock->mutex)) {
        lock->waiters++;
        g_mutex_lock(&lock->mutex);
        lock->waiters--;
    }
    return &lock->mutex;
}

/* Call it with the lock held. It sleeps instead of queueing for the mutex, so that a thread which
 * takes the lock several times in a row does not have to wait each time. */
static inline void yielding_lock_yield(YieldingLock *lock)
{
    enum { PAUSE_US = 100 };
    g_mutex_unlock(&lock->mutex);
    while (lock->waiters)
        g_usleep(PAUSE_US);
    g_mutex_lock(&lock->mutex);
}

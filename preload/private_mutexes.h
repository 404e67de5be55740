/* Knows the mutexes that only one thread has ever released.
 *
 * An acquire's time must follow that of the release before it. cpu_fence() sees to that, and is a
 * quarter of the call's cost. It is not needed if that release was the thread's own. So each
 * release is noted while the mutex is still held, and the next holder finds the note. If the
 * processor reads the clock early on a wrong guess about the note, it discards that reading.
 *
 * An entry belongs to the first mutex that takes it, and is written at most twice. So the table
 * stays in every processor's cache, and a mutex that has no entry just keeps its fence. */
#pragma once

#include "preload/state.h"

#include <pthread.h>

#pragma GCC visibility push(hidden)

/* The table fills one page. The kernel's thread ids have at most 22 bits. */
enum { PRIVATE_MUTEX_BITS = 9, NOTED_TID_BITS = 24, SEVERAL_THREADS = (1 << NOTED_TID_BITS) - 1 };

/* An entry has the bits of the address that the index lacks, above a thread id. */
extern _Atomic uint64_t private_mutexes[1 << PRIVATE_MUTEX_BITS];

INLINE _Atomic uint64_t *private_mutex_entry(uintptr_t mutex)
{
    const uintptr_t word = mutex / sizeof word;
    return &private_mutexes[(word ^ word >> PRIVATE_MUTEX_BITS) % (1 << PRIVATE_MUTEX_BITS)];
}

INLINE uint64_t private_mutex_note(uintptr_t mutex, int32_t tid)
{
    return mutex / sizeof mutex >> PRIVATE_MUTEX_BITS << NOTED_TID_BITS | (uint32_t)tid;
}

void private_mutex_change_entry(uintptr_t mutex);

/* Call it before every recorded release, as by a condition's wait. */
INLINE void private_mutex_note_release(uintptr_t mutex)
{
    const uint64_t entry = RELAXED(*private_mutex_entry(mutex));
    const uint64_t own = private_mutex_note(mutex, self.tid);
    if (entry != own && (!entry || ((entry ^ own) >> NOTED_TID_BITS == 0 &&
                                    (entry & SEVERAL_THREADS) != SEVERAL_THREADS)))
        private_mutex_change_entry(mutex);
}

/* The thread must hold the mutex. */
INLINE bool mutex_is_private(const pthread_mutex_t *mutex)
{
    /* Another process has a table of its own. A robust mutex has this bit too. */
    enum { PROCESS_SHARED = 128 };
    return LIKELY(!(mutex->__data.__kind & PROCESS_SHARED)) &&
           RELAXED(*private_mutex_entry((uintptr_t)mutex)) ==
               private_mutex_note((uintptr_t)mutex, self.tid);
}

#pragma GCC visibility pop

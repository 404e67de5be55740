/* The one table of the functions that the library stands in for, and one call of such a function.
 */
#pragma once

#include "common/steering.h"

#include <time.h>

typedef enum { RETURNS_CODE, RETURNS_C11, RETURNS_ERRNO } Convention;

/* A deadline is known by its argument's position, and a clock comes just before it. */
typedef enum { BLOCKS, UNTIL_1, UNTIL_2, UNTIL_3, TRIES } Patience;

/* ROW(name, action, convention, patience, partner). The partner of a lock or semaphore call is the
 * function that only tries, and that of a condition wait the one that locks its mutex. */
// clang-format off
#define STEERED_FUNCTIONS \
    ROW(pthread_mutex_lock, LOCK, CODE, BLOCKS, pthread_mutex_trylock) \
    ROW(pthread_mutex_trylock, LOCK, CODE, TRIES, pthread_mutex_trylock) \
    ROW(pthread_mutex_timedlock, LOCK, CODE, UNTIL_1, pthread_mutex_trylock) \
    ROW(pthread_mutex_clocklock, LOCK, CODE, UNTIL_2, pthread_mutex_trylock) \
    ROW(pthread_mutex_unlock, UNLOCK, CODE, BLOCKS, none) \
    ROW(pthread_rwlock_rdlock, LOCK_SHARED, CODE, BLOCKS, pthread_rwlock_tryrdlock) \
    ROW(pthread_rwlock_tryrdlock, LOCK_SHARED, CODE, TRIES, pthread_rwlock_tryrdlock) \
    ROW(pthread_rwlock_timedrdlock, LOCK_SHARED, CODE, UNTIL_1, pthread_rwlock_tryrdlock) \
    ROW(pthread_rwlock_clockrdlock, LOCK_SHARED, CODE, UNTIL_2, pthread_rwlock_tryrdlock) \
    ROW(pthread_rwlock_wrlock, LOCK, CODE, BLOCKS, pthread_rwlock_trywrlock) \
    ROW(pthread_rwlock_trywrlock, LOCK, CODE, TRIES, pthread_rwlock_trywrlock) \
    ROW(pthread_rwlock_timedwrlock, LOCK, CODE, UNTIL_1, pthread_rwlock_trywrlock) \
    ROW(pthread_rwlock_clockwrlock, LOCK, CODE, UNTIL_2, pthread_rwlock_trywrlock) \
    ROW(pthread_rwlock_unlock, UNLOCK, CODE, BLOCKS, none) \
    ROW(pthread_spin_lock, LOCK, CODE, BLOCKS, pthread_spin_trylock) \
    ROW(pthread_spin_trylock, LOCK, CODE, TRIES, pthread_spin_trylock) \
    ROW(pthread_spin_unlock, UNLOCK, CODE, BLOCKS, none) \
    ROW(mtx_lock, LOCK, C11, BLOCKS, mtx_trylock) \
    ROW(mtx_trylock, LOCK, C11, TRIES, mtx_trylock) \
    ROW(mtx_timedlock, LOCK, C11, UNTIL_1, mtx_trylock) \
    ROW(mtx_unlock, UNLOCK, C11, BLOCKS, none) \
    ROW(sem_wait, SEM_WAIT, ERRNO, BLOCKS, sem_trywait) \
    ROW(sem_trywait, SEM_WAIT, ERRNO, TRIES, sem_trywait) \
    ROW(sem_timedwait, SEM_WAIT, ERRNO, UNTIL_1, sem_trywait) \
    ROW(sem_clockwait, SEM_WAIT, ERRNO, UNTIL_2, sem_trywait) \
    ROW(pthread_cond_wait, COND_WAIT, CODE, BLOCKS, pthread_mutex_lock) \
    ROW(pthread_cond_timedwait, COND_WAIT, CODE, UNTIL_2, pthread_mutex_lock) \
    ROW(pthread_cond_clockwait, COND_WAIT, CODE, UNTIL_3, pthread_mutex_lock) \
    ROW(cnd_wait, COND_WAIT, C11, BLOCKS, mtx_lock) \
    ROW(cnd_timedwait, COND_WAIT, C11, UNTIL_2, mtx_lock) \
    ROW(pthread_cond_signal, SIGNAL, CODE, BLOCKS, none) \
    ROW(pthread_cond_broadcast, SIGNAL, CODE, BLOCKS, none) \
    ROW(cnd_signal, SIGNAL, C11, BLOCKS, none) \
    ROW(cnd_broadcast, SIGNAL, C11, BLOCKS, none) \
    ROW(accept, ACCEPT, ERRNO, BLOCKS, none) \
    ROW(accept4, ACCEPT, ERRNO, BLOCKS, none) \
    ROW(pthread_create, CREATE, CODE, BLOCKS, none) \
    ROW(thrd_create, CREATE, C11, BLOCKS, none) \
    ROW(fork, FORK, ERRNO, BLOCKS, none) \
    ROW(_Fork, FORK, ERRNO, BLOCKS, none) \
    ROW(forkpty, FORK, ERRNO, BLOCKS, none) \
    ROW(daemon, FORK, ERRNO, BLOCKS, none)

#define ROW(name, ...) ID_##name,
typedef enum { STEERED_FUNCTIONS FUNCTION_COUNT, ID_none = FUNCTION_COUNT } FunctionId;
#undef ROW
// clang-format on

typedef struct {
    const char *name;
    Action action;
    Convention convention;
    Patience patience;
    FunctionId partner;
    long (*real)(long, long, long, long);
} Function;

extern Function functions[FUNCTION_COUNT];

/* libc's syscall(), past the shim, which would record the library's own futex calls. */
extern long (*real_syscall)(long number, ...);

void functions_find_reals(void);

typedef struct {
    const Function *function;
    long arguments[4];
    uintptr_t return_address;
} Call;

static inline long call_real(const Call *call)
{
    const long *a = call->arguments;
    return call->function->real(a[0], a[1], a[2], a[3]);
}

static inline long call_real_on(FunctionId id, long object)
{
    return functions[id].real(object, 0, 0, 0);
}

/* What became of a call that has just returned this. */
Outcome call_outcome(const Call *call, long returned);

/* What it returns when it finds its object taken, or its deadline passes. May set errno. */
long call_give_up(const Call *call);

/* Nanoseconds until its deadline; 0 if that has passed, or it has none. */
uint64_t call_time_left_ns(const Call *call);

/* The commonest calls, whose recording is compiled into each of their wrappers. */
#pragma once

#include "preload/call.h"
#include "preload/private_mutexes.h"
#include "preload/python_gil.h"

#include <pthread.h>

/* For the functions that take nothing but their object. */
INLINE long call_real_on(RowId id, long object)
{
    void *function = reals[id].function;
    return ((long (*)(long))function)(object);
}

/* As call_begin(), for a call whose object may be a part of Python's GIL. */
INLINE bool call_begin_on_lock(Call *call)
{
    const uintptr_t object = (uintptr_t)call->arguments[0];
    if (python_runtime_holds(object) && python_gil_record(call->id, object, call->frame))
        return false;
    return call_begin(call);
}

/* Records a lock that may have to wait. `busy` is whether it is known to be taken. */
long lock_slowly(RowId id, uint32_t traits, uint32_t stack, long lock, bool busy);

INLINE bool can_try_first(const Call *call)
{
    /* Another library's wrapper must see the call that the program made. */
    if (!reals[call->id].from_libc || !reals[call->detail].from_libc)
        return false;
    /* In glibc, trying a robust mutex that cannot be recovered leaves it locked. */
    enum { ROBUST_OR_PRIORITY = 16 | 32 | 64 };
    const pthread_mutex_t *mutex = call_pointer(call, 0);
    return call->id != ID_pthread_mutex_lock || !(mutex->__data.__kind & ROBUST_OR_PRIORITY);
}

INLINE bool takes_private_mutex(const Call *call)
{
    return (call->id == ID_pthread_mutex_lock || call->id == ID_pthread_mutex_trylock) &&
           mutex_is_private(call_pointer(call, 0));
}

/* The lock is tried first, so that a free one makes one event, not two. */
INLINE long record_acquire(Call *call)
{
    const long lock = call->arguments[0];
    if (!call_begin_on_lock(call))
        return call_real_on(call->id, lock);
    const bool tried = can_try_first(call);
    if (UNLIKELY(!tried || (int)call_real_on(call->detail, lock) != 0))
        return lock_slowly(call->id, call->traits, call->stack, lock, tried);
    if (!takes_private_mutex(call))
        cpu_fence();
    call_whole(call, 0);
    return 0;
}

INLINE long record_attempt(Call *call)
{
    const bool recorded = call_begin_on_lock(call);
    const long returned = call_real(call);
    if (!recorded)
        return returned;
    if ((int)returned != 0 || !takes_private_mutex(call))
        cpu_fence();
    call_whole(call, call_result(call, returned));
    return returned;
}

/* Published first: the thread that this lets go may end the process before the call returns. */
INLINE long record_release(Call *call)
{
    const long object = call->arguments[0];
    const bool begun = call_begin_on_lock(call);
    if (begun)
        call_take_pointers(call);
    if (begun && call->id == ID_pthread_mutex_unlock)
        private_mutex_note_release((uintptr_t)object);
    const bool recorded = begun && call_whole(call, 0);
    const long returned = call_real_on(call->id, object);
    if (UNLIKELY((int)returned != 0) && recorded)
        thread_publish(call->id, SLOT_FAILED, 0, 0, 0, (uint64_t)call_result(call, returned));
    return returned;
}

/* The same for a function that returns nothing. */
INLINE long record_release_void(Call *call)
{
    if (call_begin(call))
        call_whole(call, 0);
    return call_real_on(call->id, call->arguments[0]);
}

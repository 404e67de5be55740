/* Lock calls that can block. */

#include "preload/record.h"

#include <linux/futex.h>

/* A look at glibc's own fields, for the calls whose try variant would not behave the same. */
static bool is_busy(BusyTest test, const void *object)
{
    enum { WRITE_LOCKED = 2, READER_SHIFT = 3 };
    const volatile pthread_mutex_t *mutex = object;
    const volatile pthread_rwlock_t *rwlock = object;
    switch (test) {
    case BUSY_MUTEX:
        return (mutex->__data.__lock & FUTEX_TID_MASK) && mutex->__data.__owner &&
               mutex->__data.__owner != self.tid;
    case BUSY_TO_READ:
        return rwlock->__data.__readers & WRITE_LOCKED;
    case BUSY_TO_WRITE:
        return (rwlock->__data.__readers & WRITE_LOCKED) ||
               rwlock->__data.__readers >> READER_SHIFT;
    case BUSY_SEMAPHORE:
        return *(const volatile uint32_t *)object == 0;
    default:
        return false;
    }
}

static BusyTest busy_test_of(RowId id)
{
    return id == ID_pthread_rwlock_rdlock   ? BUSY_TO_READ
           : id == ID_pthread_rwlock_wrlock ? BUSY_TO_WRITE
           : id == ID_pthread_spin_lock     ? BUSY_UNKNOWN
                                            : BUSY_MUTEX;
}

/* Whether the lock, though taken, will refuse its own holder at once. */
static bool refuses_holder(RowId id, const void *object)
{
    enum { KIND_MASK = 3 };
    const volatile pthread_mutex_t *mutex = object;
    const volatile pthread_rwlock_t *rwlock = object;
    if (id == ID_pthread_mutex_lock)
        return (mutex->__data.__kind & KIND_MASK) == PTHREAD_MUTEX_ERRORCHECK &&
               mutex->__data.__owner == self.tid;
    return (id == ID_pthread_rwlock_rdlock || id == ID_pthread_rwlock_wrlock) &&
           rwlock->__data.__cur_writer == self.tid;
}

long lock_slowly(RowId id, uint32_t traits, uint32_t stack, long lock, bool busy)
{
    Call call = {.id = id, .traits = traits, .stack = stack, .arguments = {lock}};
    busy = (busy || is_busy(busy_test_of(id), (void *)lock)) && !refuses_holder(id, (void *)lock);
    call_enter_flagged(&call, busy ? SLOT_WAITED : 0, (uint64_t)lock, 0);
    return call_finish(&call);
}

long record_wait(Call *call)
{
    if (call_begin(call)) {
        const bool busy = is_busy(call->detail, call_pointer(call, 0));
        call_enter_flagged(call, busy ? SLOT_WAITED : 0, call->entry.object, 0);
    }
    return call_finish(call);
}

HOT long record_cond_wait(Call *call)
{
    if (call_begin_on_lock(call))
        call_enter(call, call->entry.object, call->entry.argument);
    if (call->entered)
        private_mutex_note_release(call->entry.argument);
    return call_finish(call);
}

long futex_call(Call *call)
{
    Call recorded = *call;
    recorded.id = decode_futex_row(call->entry.argument);
    if (call_begin(&recorded)) {
        if (!(call->entry.argument & FUTEX_PRIVATE_FLAG))
            mappings_report_read_only();
        if (recorded.id == ID_futex_wake)
            call_take_pointers(&recorded);
        call_enter(&recorded, call->entry.object, call->entry.argument);
    }
    const long returned = call_real_with_seven(call);
    call_exit(&recorded, 0, call_result(call, returned));
    return returned;
}

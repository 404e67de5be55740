#include "preload/python_gil.h"

#include "preload/call.h"
#include "preload/python_frames.h"

#include <pthread.h>

/* CPython's _gil_runtime_state. */
typedef struct {
    unsigned long interval;
    uintptr_t last_holder;
    int locked;
    unsigned long switch_number;
    pthread_cond_t released;
    pthread_mutex_t mutex;
    pthread_cond_t taken;
    pthread_mutex_t switch_mutex;
} Gil;

static bool is_gil(uintptr_t address, int locked)
{
    const Gil *gil = (const Gil *)address;
    return python_runtime_holds(address) && gil->last_holder && gil->locked == locked &&
           gil->last_holder == python_runtime.own_thread_state();
}

/* Its offset changes even between patch releases. Whichever condition is signalled, the thread has
 * just written its own state to last_holder. */
static void find_gil(uintptr_t condition)
{
    if (is_gil(condition - offsetof(Gil, released), false))
        python_runtime.gil = condition - offsetof(Gil, released);
    else if (is_gil(condition - offsetof(Gil, taken), true))
        python_runtime.gil = condition - offsetof(Gil, taken);
}

static void begin_wait(Call *call)
{
    if (self.ring->gil.wait || !call_begin(call))
        return;
    call_enter_flagged(call, SLOT_WAITED, call->entry.object, 0);
    if (call->entered)
        self.ring->gil.wait = (uint16_t)call->id;
}

/* False if there was none. */
static bool end_wait(int64_t result)
{
    const Call call = {.id = self.ring->gil.wait, .entered = self.ring};
    self.ring->gil.wait = 0;
    if (call.id != ID_take_gil && call.id != ID_yield_gil)
        return false;
    call_exit(&call, 0, result);
    return true;
}

static void take(Call *call)
{
    /* Reading the frames again is needed only if their release was not seen. */
    if (!python_frames_now(false).digest)
        python_frames_after_acquire();
    if (!end_wait(0) && call_begin(call)) {
        cpu_fence();
        call_whole(call, 0);
    }
    python_frames_after_acquire();
}

static void drop(Call *call)
{
    end_wait(-EBUSY);
    python_frames_before_release();
    if (call_begin(call))
        call_whole(call, 0);
}

/* A thread that was asked for the GIL waits until another has it: that is yield_gil. It also waits
 * if a thread was preempted with a mutex, which is part of taking or of yielding. */
static void follow(RowId id, const void *object, const Gil *gil, const WrapperFrame *frame)
{
    Call call = {ID_take_gil, WATCH_LOCK, .frame = frame, .entry.object = (uintptr_t)gil};
    if (id == ID_pthread_cond_signal && object == &gil->taken) {
        take(&call);
    } else if (id == ID_pthread_cond_signal) {
        call.id = ID_drop_gil;
        drop(&call);
    } else if (object == &gil->released || object == &gil->taken) {
        call.id = object == &gil->taken ? ID_yield_gil : ID_take_gil;
        begin_wait(&call);
    } else if (id == ID_pthread_mutex_lock && ((const pthread_mutex_t *)object)->__data.__lock) {
        const bool is_taking = object == &gil->mutex ? !python_frames_are_running()
                                                     : gil->mutex.__data.__owner == self.tid;
        call.id = is_taking ? ID_take_gil : ID_yield_gil;
        begin_wait(&call);
    } else if (id == ID_pthread_mutex_unlock) {
        end_wait(-EBUSY);
    }
}

bool python_gil_record(RowId id, uintptr_t object, const WrapperFrame *frame)
{
    const bool is_followed = watching(WATCH_PYTHON) && (thread_is_ready() || thread_join());
    if (id == ID_pthread_cond_signal && is_followed && !RELAXED(python_runtime.gil))
        find_gil(object);
    const Gil *gil = (const Gil *)RELAXED(python_runtime.gil);
    if (is_followed && gil)
        follow(id, (const void *)object, gil, frame);
    else if (id == ID_pthread_cond_signal)
        python_frames_lose_track();
    return is_followed;
}

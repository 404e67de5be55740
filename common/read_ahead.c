#include "common/read_ahead.h"

#include "common/parallel.h"

#include <stdint.h>

struct ReadAhead {
    void (*fill)(void *data, unsigned buffer);
    void *data;
    GThread *thread; /* or NULL */
    GMutex lock;     /* guards the rest */
    GCond changed;
    uint64_t filled, taken; /* items; the caller still has the last that it took */
    bool should_end;
};

static bool await_room(ReadAhead *ahead)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ahead->lock);
    while (!ahead->should_end && ahead->filled - ahead->taken >= READ_AHEAD_BUFFERS - 1)
        g_cond_wait(&ahead->changed, &ahead->lock);
    return !ahead->should_end;
}

static void *fill_buffers(void *shared)
{
    ReadAhead *ahead = shared;
    for (uint64_t item = 0; await_room(ahead); item++) {
        ahead->fill(ahead->data, item % READ_AHEAD_BUFFERS);
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ahead->lock);
        ahead->filled++;
        g_cond_signal(&ahead->changed);
    }
    return NULL;
}

ReadAhead *read_ahead_new(void (*fill)(void *data, unsigned buffer), void *data, bool wants_thread)
{
    ReadAhead *ahead = g_new(ReadAhead, 1);
    *ahead = (ReadAhead){.fill = fill, .data = data};
    g_mutex_init(&ahead->lock);
    g_cond_init(&ahead->changed);
    if (wants_thread && parallel_processors() > 1)
        ahead->thread = g_thread_try_new("read-ahead", fill_buffers, ahead, NULL);
    return ahead;
}

void read_ahead_free(ReadAhead *ahead)
{
    g_mutex_lock(&ahead->lock);
    ahead->should_end = true;
    g_cond_signal(&ahead->changed);
    g_mutex_unlock(&ahead->lock);
    g_clear_pointer(&ahead->thread, g_thread_join);
    g_cond_clear(&ahead->changed);
    g_mutex_clear(&ahead->lock);
    g_free(ahead);
}

unsigned read_ahead_next(ReadAhead *ahead)
{
    if (!ahead->thread) {
        ahead->fill(ahead->data, 0);
        return 0;
    }
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ahead->lock);
    while (ahead->filled == ahead->taken)
        g_cond_wait(&ahead->changed, &ahead->lock);
    g_cond_signal(&ahead->changed);
    return ahead->taken++ % READ_AHEAD_BUFFERS;
}

#include "collector/shim/connections.h"

#include "preload/layout.h"

#include <errno.h>
#include <glib-unix.h>
#include <unistd.h>

enum { MAX_MESSAGE_BYTES = 8192, REQUEST_START = '{' };

/* Connected, and yet to be answered. */
typedef struct {
    Callers *callers;
    int fd;
    guint source;
    int64_t deadline_us;
    bool has_asked; /* its message has come, and is a request */
} Caller;

struct Callers {
    int listener;
    guint listener_source; /* 0 while there is no descriptor to accept with */
    CallerHandler *handle;
    void *context;
    GPtrArray *waiting;
};

static void free_caller(void *data)
{
    Caller *caller = data;
    g_source_remove(caller->source);
    close(caller->fd);
    g_free(caller);
}

static bool has_asked(Caller *caller)
{
    char first = 0;
    if (recv(caller->fd, &first, 1, MSG_PEEK) == 1)
        caller->has_asked = first == REQUEST_START;
    return caller->has_asked;
}

static gboolean hear(int fd, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    Callers *callers = ((Caller *)data)->callers;
    _Alignas(max_align_t) char bytes[MAX_MESSAGE_BYTES];
    CallerMessage message = {.socket = fd, .is_request = has_asked(data), .bytes = bytes};
    socklen_t peer_size = sizeof message.peer;
    const ssize_t size = getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &message.peer, &peer_size) == 0
                             ? recv(fd, bytes, sizeof bytes, 0)
                             : -1;
    message.size = (size_t)size;
    if (size > 0)
        callers->handle(callers->context, &message);
    g_ptr_array_remove_fast(callers->waiting, data);
    return G_SOURCE_CONTINUE;
}

static gboolean accept_caller(int listener, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    Callers *callers = data;
    const int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0) {
        Caller *caller = g_new(Caller, 1);
        *caller = (Caller){callers, fd, g_unix_fd_add(fd, G_IO_IN, hear, caller),
                           .deadline_us = g_get_monotonic_time() + STALL_LIMIT_MS * 1000};
        g_ptr_array_add(callers->waiting, caller);
    } else if (errno != EAGAIN) {
        /* Out of descriptors, the listener stays readable. The next tick tries again. */
        g_clear_handle_id(&callers->listener_source, g_source_remove);
    }
    return G_SOURCE_CONTINUE;
}

void callers_tick(Callers *callers)
{
    for (guint i = callers->waiting->len; i-- > 0;) {
        const Caller *caller = callers->waiting->pdata[i];
        if (!caller->has_asked && caller->deadline_us < g_get_monotonic_time())
            g_ptr_array_remove_index_fast(callers->waiting, i);
    }
    if (!callers->listener_source)
        callers->listener_source =
            g_unix_fd_add(callers->listener, G_IO_IN, accept_caller, callers);
}

Callers *callers_new(int listener, CallerHandler *handle, void *context)
{
    Callers *callers = g_new(Callers, 1);
    *callers = (Callers){listener, 0, handle, context, g_ptr_array_new_with_free_func(free_caller)};
    callers_tick(callers);
    return callers;
}

void callers_free(Callers *callers)
{
    g_clear_handle_id(&callers->listener_source, g_source_remove);
    close(callers->listener);
    g_ptr_array_unref(callers->waiting);
    g_free(callers);
}

bool callers_greet_until(Callers *callers, int fd, int other_fd)
{
    for (;;) {
        const guint count = callers->waiting->len;
        g_autofree GPollFD *polls = g_new(GPollFD, count + 3);
        for (guint i = 0; i < count; i++) {
            const Caller *caller = callers->waiting->pdata[i];
            polls[i] = (GPollFD){caller->has_asked ? -1 : caller->fd, G_IO_IN, 0};
        }
        polls[count] = (GPollFD){callers->listener_source ? callers->listener : -1, G_IO_IN, 0};
        polls[count + 1] = (GPollFD){fd, G_IO_IN, 0};
        polls[count + 2] = (GPollFD){other_fd, G_IO_IN, 0};
        g_poll(polls, count + 3, -1);
        /* From the end, as one that has been heard gives its place to the last. */
        for (guint i = count; i-- > 0;)
            if (polls[i].revents && !has_asked(callers->waiting->pdata[i]))
                hear(polls[i].fd, G_IO_IN, callers->waiting->pdata[i]);
        if (polls[count].revents)
            accept_caller(callers->listener, G_IO_IN, callers);
        if (polls[count + 1].revents || polls[count + 2].revents)
            return polls[count + 1].revents != 0;
    }
}

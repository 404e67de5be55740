#include "collector/shim/connections.h"

#include "preload/layout.h"
#include "preload/probe_orders.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { MAX_MESSAGE_BYTES = MAX_QUESTION_BYTES, REQUEST_START = '{' };

/* A client that has not been answered yet. */
typedef struct {
    Connections *all;
    int fd;
    guint source;
    int64_t deadline_us;
    bool has_asked; /* its message has come, and is a request */
} PendingClient;

struct Connections {
    int listener;
    int listeners;         /* an epoll set of that one and any that were added */
    guint listener_source; /* 0 while there is no descriptor to accept with */
    ClientHandler *handle;
    void *context;
    GPtrArray *waiting;
};

static void free_client(void *data)
{
    PendingClient *client = data;
    g_source_remove(client->source);
    close(client->fd);
    g_free(client);
}

static bool has_asked(PendingClient *client)
{
    char first = 0;
    if (recv(client->fd, &first, 1, MSG_PEEK) == 1)
        client->has_asked = first == REQUEST_START;
    return client->has_asked;
}

static gboolean receive(int fd, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    Connections *all = ((PendingClient *)data)->all;
    _Alignas(max_align_t) char bytes[MAX_MESSAGE_BYTES];
    ClientMessage message = {.socket = fd, .is_request = has_asked(data), .bytes = bytes};
    socklen_t peer_size = sizeof message.peer;
    const ssize_t size = getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &message.peer, &peer_size) == 0
                             ? recv(fd, bytes, sizeof bytes, 0)
                             : -1;
    message.size = (size_t)size;
    if (size > 0)
        all->handle(all->context, &message);
    g_ptr_array_remove_fast(all->waiting, data);
    return G_SOURCE_CONTINUE;
}

static gboolean accept_client(int listeners, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    Connections *all = data;
    struct epoll_event ready;
    if (epoll_wait(listeners, &ready, 1, 0) != 1)
        return G_SOURCE_CONTINUE;
    const int fd = accept4(ready.data.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0) {
        PendingClient *client = g_new(PendingClient, 1);
        *client = (PendingClient){all, fd, g_unix_fd_add(fd, G_IO_IN, receive, client),
                                  .deadline_us = g_get_monotonic_time() + STALL_LIMIT_MS * 1000};
        g_ptr_array_add(all->waiting, client);
    } else if (errno != EAGAIN) {
        /* If descriptors run out, the listener stays readable. The next tick tries again. */
        g_clear_handle_id(&all->listener_source, g_source_remove);
    }
    return G_SOURCE_CONTINUE;
}

void connections_tick(Connections *all)
{
    for (guint i = all->waiting->len; i-- > 0;) {
        const PendingClient *client = all->waiting->pdata[i];
        if (!client->has_asked && client->deadline_us < g_get_monotonic_time())
            g_ptr_array_remove_index_fast(all->waiting, i);
    }
    if (!all->listener_source)
        all->listener_source = g_unix_fd_add(all->listeners, G_IO_IN, accept_client, all);
}

void connections_add_listener(Connections *all, int listener)
{
    epoll_ctl(all->listeners, EPOLL_CTL_ADD, listener,
              &(struct epoll_event){EPOLLIN, {.fd = listener}});
}

void connections_close_listener(Connections *all, int listener)
{
    epoll_ctl(all->listeners, EPOLL_CTL_DEL, listener, NULL);
    close(listener);
}

Connections *connections_new(int listener, ClientHandler *handle, void *context)
{
    const int listeners = epoll_create1(EPOLL_CLOEXEC);
    if (listeners < 0) {
        close(listener);
        return NULL;
    }
    Connections *all = g_new(Connections, 1);
    *all = (Connections){listener, listeners, 0,
                         handle,   context,   g_ptr_array_new_with_free_func(free_client)};
    connections_add_listener(all, listener);
    connections_tick(all);
    return all;
}

void connections_free(Connections *all)
{
    g_clear_handle_id(&all->listener_source, g_source_remove);
    close(all->listener);
    close(all->listeners);
    g_ptr_array_unref(all->waiting);
    g_free(all);
}

bool connections_greet_until(Connections *all, int fd, int other_fd)
{
    for (;;) {
        const guint count = all->waiting->len;
        g_autofree GPollFD *polls = g_new(GPollFD, count + 3);
        for (guint i = 0; i < count; i++) {
            const PendingClient *client = all->waiting->pdata[i];
            polls[i] = (GPollFD){client->has_asked ? -1 : client->fd, G_IO_IN, 0};
        }
        polls[count] = (GPollFD){all->listener_source ? all->listeners : -1, G_IO_IN, 0};
        polls[count + 1] = (GPollFD){fd, G_IO_IN, 0};
        polls[count + 2] = (GPollFD){other_fd, G_IO_IN, 0};
        g_poll(polls, count + 3, -1);
        /* Go backwards, as the last entry takes the place of one that is handled. */
        for (guint i = count; i-- > 0;)
            if (polls[i].revents && !has_asked(all->waiting->pdata[i]))
                receive(polls[i].fd, G_IO_IN, all->waiting->pdata[i]);
        if (polls[count].revents)
            accept_client(all->listeners, G_IO_IN, all);
        if (polls[count + 1].revents || polls[count + 2].revents)
            return polls[count + 1].revents != 0;
    }
}

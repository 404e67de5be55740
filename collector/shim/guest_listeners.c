#include "collector/shim/guest_listeners.h"

#include "collector/os/network_namespace.h"
#include "collector/os/procfs.h"
#include "common/arrays.h"

typedef struct {
    uint64_t namespace;
    pid_t member; /* a thread that was last seen there */
    int fd;
} GuestListener;

struct GuestListeners {
    Connections *connections;
    char *address;
    GArray *listeners;
};

GuestListeners *guest_listeners_new(Connections *connections, const char *address)
{
    GuestListeners *guests = g_new(GuestListeners, 1);
    *guests = (GuestListeners){connections, g_strdup(address), ARRAY_OF(GuestListener)};
    return guests;
}

void guest_listeners_free(GuestListeners *guests)
{
    FOR_EACH(GuestListener, listener, guests->listeners)
        connections_close_listener(guests->connections, listener->fd);
    g_array_unref(guests->listeners);
    g_free(guests->address);
    g_free(guests);
}

void guest_listeners_reach(GuestListeners *guests, pid_t tid)
{
    const uint64_t namespace = network_namespace_if_foreign(tid);
    if (!namespace)
        return;
    FOR_EACH(GuestListener, listener, guests->listeners)
        if (listener->namespace == namespace)
            return;
    const GuestListener added = {namespace, tid, network_namespace_listen(tid, guests->address)};
    if (added.fd < 0)
        return;
    connections_add_listener(guests->connections, added.fd);
    g_array_append_val(guests->listeners, added);
}

static bool find_member(GuestListener *listener)
{
    if (procfs_namespace(listener->member, "net") == listener->namespace)
        return true;
    g_autoptr(GArray) pids = procfs_processes();
    for (guint i = pids->len; i-- > 0;) {
        listener->member = g_array_index(pids, pid_t, i);
        if (procfs_namespace(listener->member, "net") == listener->namespace)
            return true;
    }
    return false;
}

/* A listener would keep a namespace that has been deleted alive, with its devices' names. */
void guest_listeners_tick(GuestListeners *guests)
{
    for (guint i = guests->listeners->len; i-- > 0;) {
        GuestListener *listener = &g_array_index(guests->listeners, GuestListener, i);
        if (find_member(listener))
            continue;
        connections_close_listener(guests->connections, listener->fd);
        g_array_remove_index_fast(guests->listeners, i);
    }
}

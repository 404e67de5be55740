#include "collector/os/listeners.h"

#include "collector/os/network_namespace.h"
#include "collector/os/procfs.h"
#include "common/arrays.h"
#include "common/fail.h"

#include <netinet/tcp.h>
#include <unistd.h>

/* The columns of /proc/net/tcp and tcp6. */
enum { LOCAL_ADDRESS = 1, STATE = 3, INODE = 9, COLUMNS };

/* Adds each socket as the links in /proc/PID/fd spell it. */
static void add_sockets(pid_t pid, const char *table, uint16_t port, GHashTable *sockets)
{
    g_autofree char *text = procfs_read("%d/net/%s", pid, table);
    g_autofree char *ending = g_strdup_printf(":%04X", port);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *columns[COLUMNS];
        size_t count = 0;
        for (const char *word; count < COLUMNS && (word = strsep(&line, " "));)
            if (*word)
                columns[count++] = word;
        if (count == COLUMNS && g_str_has_suffix(columns[LOCAL_ADDRESS], ending) &&
            g_ascii_strtoull(columns[STATE], NULL, 16) == TCP_LISTEN)
            g_hash_table_add(sockets, g_strdup_printf("socket:[%s]", columns[INODE]));
    }
}

/* Adds those of the sockets that the process holds to `held`, and returns whether there is any. */
static bool find_held(pid_t pid, GHashTable *sockets, GHashTable *held)
{
    const pid_t tid = procfs_living_thread(pid);
    g_autofree char *path = g_strdup_printf("/proc/%d/fd", tid);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    bool holds = false;
    for (const char *fd; folder && (fd = g_dir_read_name(folder));) {
        g_autofree char *target = procfs_link("%d/fd/%s", tid, fd);
        char *socket = target ? g_hash_table_lookup(sockets, target) : NULL;
        if (socket)
            g_hash_table_add(held, socket);
        holds |= socket != NULL;
    }
    return holds;
}

/* It keeps the sockets of the services that it activates, and every service is its child. */
static bool is_service_manager(pid_t pid)
{
    g_autofree char *name = procfs_read("%d/comm", pid);
    return g_strcmp0(name, "systemd\n") == 0;
}

/* Adds the listening sockets of this process's network namespace, and says whether it has any. */
static bool add_namespace(pid_t pid, uint16_t port, GHashTable *sockets)
{
    const guint before = g_hash_table_size(sockets);
    add_sockets(pid, "tcp", port, sockets);
    add_sockets(pid, "tcp6", port, sockets);
    return g_hash_table_size(sockets) > before;
}

/* Containers may all use one port, and only one of them can be meant. */
static bool add_foreign_namespace(const GArray *processes, uint16_t port, GHashTable *sockets,
                                  GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) members = g_string_new(NULL);
    guint count = 0;
    FOR_EACH(pid_t, pid, processes) {
        const uint64_t namespace = network_namespace_if_foreign(*pid);
        if (namespace && g_hash_table_add(seen, GSIZE_TO_POINTER(namespace)) &&
            add_namespace(*pid, port, sockets))
            g_string_append_printf(members, "%s%d", count++ ? ", " : "", *pid);
    }
    if (count > 1)
        return fail(
            error,
            "port %u is in use in %u network namespaces, those of pids %s; give a pid or --cgroup",
            port, count, members->str);
    return count == 1 ||
           fail(error, "nothing listens on TCP port %u; `ss -ltnp` lists what does", port);
}

bool listeners_find(uint16_t port, GArray *pids, GError **error)
{
    g_autoptr(GHashTable) sockets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GArray) processes = procfs_processes();
    if (!add_namespace(getpid(), port, sockets) &&
        !add_foreign_namespace(processes, port, sockets, error))
        return false;
    g_autoptr(GHashTable) held = g_hash_table_new(NULL, NULL);
    const guint before = pids->len;
    FOR_EACH(pid_t, pid, processes)
        if (*pid != getpid() && find_held(*pid, sockets, held) && !is_service_manager(*pid))
            g_array_append_val(pids, *pid);
    if (pids->len > before)
        return true;
    if (g_hash_table_size(held) > 0)
        return fail(error,
                    "only systemd listens on port %u; send it a request, so that it starts the "
                    "service",
                    port);
    return fail(error, "what listens on port %u cannot be seen: %s", port,
                geteuid() == 0 ? "it is in another pid namespace, or root lacks CAP_SYS_PTRACE here"
                               : "it may be another user's; run heddle as root");
}

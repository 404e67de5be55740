#include "collector/steering/processes.h"

#include "collector/os/procfs.h"
#include "common/arrays.h"

#include <sys/stat.h>
#include <unistd.h>

GArray *steered_processes(const SharedPlan *shared, pid_t child)
{
    struct stat file = {0};
    fstat(shared->fd, &file);
    g_autoptr(GArray) all = procfs_processes();
    g_autofree pid_t *parents = g_new(pid_t, all->len);
    GArray *found = ARRAY_OF(pid_t);
    for (guint i = 0; i < all->len; i++) {
        const pid_t pid = g_array_index(all, pid_t, i);
        parents[i] = procfs_parent(pid);
        if ((child && parents[i] == child) ||
            (parents[i] == getpid() && pid != child && procfs_maps_memfd(pid, file.st_ino)))
            g_array_append_val(found, pid);
    }
    for (guint next = 0; next < found->len; next++)
        for (guint i = 0; i < all->len; i++)
            if (parents[i] == g_array_index(found, pid_t, next)) {
                g_array_append_val(found, g_array_index(all, pid_t, i));
                parents[i] = -1;
            }
    return found;
}

/* The processes of control groups and of systemd's units. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Appends the pid_t of each process in the group and the groups below it. `path` is its folder, or
 * its name as /proc/PID/cgroup has it. Fails if there is none. */
bool cgroups_find_members(const char *path, GArray *pids, GError **error);

/* The same for a unit of the system's or, if there is none of that name, of the user's. */
bool cgroups_find_unit(const char *name, GArray *pids, GError **error);

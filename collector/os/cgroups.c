#include "collector/os/cgroups.h"

#include "common/fail.h"

#include <string.h>
#include <sys/types.h>

#define MEMBERS "cgroup.procs"

static bool has_file(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

/* systemd mounts its hierarchy in one of three places, by the version of cgroups in use. */
static char *find_folder(const char *path)
{
    static const char *const mounts[] = {"", "/sys/fs/cgroup", "/sys/fs/cgroup/unified",
                                         "/sys/fs/cgroup/systemd"};
    for (size_t i = 0; *path && i < G_N_ELEMENTS(mounts); i++) {
        g_autofree char *folder = g_build_filename(mounts[i], path, NULL);
        if (has_file(folder, MEMBERS))
            return g_steal_pointer(&folder);
    }
    return NULL;
}

/* Only the root has release_agent in version 1, and only the root lacks cgroup.type in version 2.
 * What a container sees as the root is neither. */
static bool is_whole_machine(const char *folder)
{
    return has_file(folder, "release_agent") ||
           (has_file(folder, "cgroup.controllers") && !has_file(folder, "cgroup.type"));
}

static void add_members(const char *folder, GArray *pids)
{
    g_autofree char *path = g_build_filename(folder, MEMBERS, NULL);
    g_autofree char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        /* A member in another pid namespace is listed as 0. */
        const pid_t pid = (pid_t)g_ascii_strtoll(line, NULL, 10);
        if (pid > 0)
            g_array_append_val(pids, pid);
    }
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *below = g_build_filename(folder, name, NULL);
        if (!g_file_test(below, G_FILE_TEST_IS_SYMLINK) && has_file(below, MEMBERS))
            add_members(below, pids);
    }
}

bool cgroups_find_members(const char *path, GArray *pids, GError **error)
{
    g_autofree char *folder = find_folder(path);
    if (!folder)
        return fail(error, "no cgroup is called '%s'; /proc/PID/cgroup shows a process's", path);
    if (is_whole_machine(folder))
        return fail(error, "the cgroup %s is the whole machine; give one below it", path);
    const guint before = pids->len;
    add_members(folder, pids);
    return pids->len > before || fail(error, "the cgroup %s has no process", path);
}

/* The unit's properties, as lines of NAME=VALUE. */
static GStrv show_unit(const char *manager, const char *name, GError **error)
{
    const char *words[] = {
        "systemctl", manager, "show", "--property=LoadState,ActiveState,ControlGroup",
        "--",        name,    NULL};
    g_autofree char *shown = NULL, *complaint = NULL;
    g_autoptr(GError) cause = NULL;
    int status = 0;
    if (g_spawn_sync(NULL, (char **)words, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &shown,
                     &complaint, &status, &cause) &&
        status == 0)
        return g_strsplit(shown, "\n", -1);
    fail(error, "cannot ask systemd about %s: %s", name,
         cause ? cause->message : g_strdelimit(g_strchomp(complaint), "\n", ' '));
    return NULL;
}

static bool is_known(GStrv properties)
{
    const char *state = g_environ_getenv(properties, "LoadState");
    return state && !g_str_equal(state, "not-found");
}

bool cgroups_find_unit(const char *name, GArray *pids, GError **error)
{
    if (!*name || strpbrk(name, "*?["))
        return fail(error, "--unit needs the name of one unit, not '%s'", name);
    g_auto(GStrv) of_system = show_unit("--system", name, error);
    if (!of_system)
        return false;
    g_auto(GStrv) of_user = is_known(of_system) ? NULL : show_unit("--user", name, NULL);
    GStrv properties = of_user ?: of_system;
    if (!is_known(properties))
        return fail(error, "no unit is called %s; `systemctl list-units` lists them", name);
    const char *group = g_environ_getenv(properties, "ControlGroup");
    if (!group || !*group)
        return fail(error, "the unit %s has no process: it is %s", name,
                    g_environ_getenv(properties, "ActiveState") ?: "not running");
    if (cgroups_find_members(group, pids, error))
        return true;
    g_prefix_error(error, "the unit %s: ", name);
    return false;
}

#include "collector/capture/program_name.h"

#include "collector/os/procfs.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel puts this name above the arguments, which a server may overwrite with a title. */
static char *read_exec_path(pid_t pid)
{
    char path[PATH_MAX + 1] = "";
    const uint64_t address = procfs_auxiliary_value(pid, AT_EXECFN);
    return procfs_read_memory(pid, address, path, PATH_MAX) ? g_strdup(path) : NULL;
}

/* The path is resolved in the process's root. /proc/self/exe and /dev/fd/3 are not used as names.
 * Paths are compared, not inodes, so a link outlasts an upgrade of its target. */
static bool leads_to(int root, const char *path, const char *executable)
{
    const struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                                 .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    const int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    if (fd < 0)
        return false;
    g_autofree char *target = procfs_link("self/fd/%d", fd);
    close(fd);
    g_autofree char *replaced = g_strconcat(target, " (deleted)", NULL);
    return target && (g_str_equal(executable, target) || g_str_equal(executable, replaced));
}

/* The process may have left the folder that a relative path starts from, so the executable's own
 * folder is tried too. */
static char *find_link(pid_t pid, const char *word, const char *executable)
{
    g_autofree char *root_path = g_strdup_printf("/proc/%d/root", pid);
    g_autofree char *folder = procfs_link("%d/cwd", pid);
    g_autofree char *home = g_path_get_dirname(executable);
    g_autofree char *name = g_path_get_basename(word);
    g_autofree char *as_typed = g_canonicalize_filename(word, folder);
    g_autofree char *beside = g_build_filename(home, name, NULL);
    const int root = open(root_path, O_PATH | O_CLOEXEC);
    if (root < 0)
        return NULL;
    const char *link = leads_to(root, as_typed, executable) ? as_typed
                       : leads_to(root, beside, executable) ? beside
                                                            : NULL;
    close(root);
    return g_strdup(link);
}

static bool has_same_name(const char *path, const char *executable)
{
    return strcmp(strrchr(path, '/') ?: path, strrchr(executable, '/') ?: executable) == 0;
}

char *program_name_find(pid_t pid, const char *executable)
{
    g_autofree char *exec_path = read_exec_path(pid);
    if (!exec_path || g_str_equal(exec_path, executable))
        return g_strdup(executable);
    g_autofree char *link = find_link(pid, exec_path, executable);
    /* For a script, the first word is what its #! line names. */
    g_autofree char *first_word = link ? NULL : procfs_read("%d/cmdline", pid);
    if (first_word)
        link = find_link(pid, first_word, executable);
    return g_strdup(link && !has_same_name(link, executable) ? link : executable);
}

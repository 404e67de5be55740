#include "collector/breakpoints/keeper/privilege.h"

#include "collector/os/procfs.h"
#include "common/files.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

static bool was_withheld(pid_t pid, const char *exe, const struct stat *file)
{
    const bool has_capabilities = getxattr(exe, "security.capability", NULL, 0) > 0;
    if (!(file->st_mode & (S_ISUID | S_ISGID)) && !has_capabilities)
        return false;
    /* The last id on each line is the one for files, which an exec makes the effective one. */
    g_autofree char *status = procfs_read("%d/status", pid);
    const int64_t user = procfs_field(status, "Uid"), group = procfs_field(status, "Gid");
    return ((file->st_mode & S_ISUID) && user != file->st_uid) ||
           ((file->st_mode & S_ISGID) && group != file->st_gid) || (has_capabilities && user != 0);
}

/* Reads a file's name from the process, and returns our path to it. The name starts from the
 * descriptor `from`, as with execveat. */
static char *read_path(pid_t pid, int memory, int from, uint64_t address, char name[PATH_MAX])
{
    const ssize_t size = pread(memory, name, PATH_MAX - 1, (off_t)address);
    name[MAX(size, 0)] = '\0';
    if (*name == '/' || from == AT_FDCWD)
        return g_strdup_printf("/proc/%d/%s/%s", pid, *name == '/' ? "root" : "cwd", name);
    return g_strdup_printf("/proc/%d/fd/%d%s%s", pid, from, *name ? "/" : "", name);
}

/* Returns the name that it was run by, unless that was a script's or a descriptor's. */
static char *path_again(pid_t pid, int memory, const struct stat *file)
{
    char name[PATH_MAX];
    struct stat named;
    g_autofree char *path =
        read_path(pid, memory, AT_FDCWD, procfs_auxiliary_value(pid, AT_EXECFN), name);
    const bool is_same = stat(path, &named) == 0 && file_is_same(&named, file);
    return g_strdup(is_same ? name : "/proc/self/exe");
}

bool privilege_needs_detach(pid_t pid, int memory, const Registers *exec)
{
    char name[PATH_MAX];
    struct stat file;
    const bool has_descriptor = machine_syscall(exec) == SYS_execveat;
    const int from = has_descriptor ? (int)machine_syscall_argument(exec, 0) : AT_FDCWD;
    g_autofree char *path =
        read_path(pid, memory, from, machine_syscall_argument(exec, has_descriptor), name);
    return access(path, R_OK) != 0 && access(path, X_OK) == 0 && stat(path, &file) == 0 &&
           S_ISREG(file.st_mode) && was_withheld(pid, path, &file);
}

bool privilege_restore(pid_t pid, int memory)
{
    g_autofree char *exe = g_strdup_printf("/proc/%d/exe", pid);
    struct stat file;
    Registers registers;
    uint64_t count = 0;
    if (stat(exe, &file) != 0 || !was_withheld(pid, exe, &file) || !machine_get(pid, &registers) ||
        pread(memory, &count, sizeof count, (off_t)machine_sp(&registers)) != sizeof count)
        return false;
    g_autofree char *path = path_again(pid, memory, &file);
    const uint64_t argv = machine_sp(&registers) + sizeof count;
    const uint64_t path_at = machine_sp(&registers) - PATH_MAX;
    size_t size = 0;
    const uint8_t *code =
        machine_exec_code(&registers, path_at, argv, argv + (count + 1) * sizeof count, &size);
    return pwrite(memory, path, strlen(path) + 1, (off_t)path_at) > 0 &&
           pwrite(memory, code, size, (off_t)machine_pc(&registers)) > 0 &&
           machine_set(pid, &registers);
}

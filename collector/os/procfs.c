#include "collector/os/procfs.h"

#include "common/files.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/uio.h>
#include <unistd.h>

#define FORMAT_PATH(path, format)                                \
    va_list arguments;                                           \
    va_start(arguments, format);                                 \
    g_autofree char *tail = g_strdup_vprintf(format, arguments); \
    va_end(arguments);                                           \
    g_autofree char *(path) = g_strconcat("/proc/", tail, NULL)

char *procfs_read(const char *format, ...)
{
    FORMAT_PATH(path, format);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

char *procfs_link(const char *format, ...)
{
    FORMAT_PATH(path, format);
    return g_file_read_link(path, NULL);
}

int64_t procfs_field(const char *text, const char *name)
{
    g_autofree char *label = g_strconcat("\n", name, ":", NULL);
    const char *line = text ? strstr(text, label) : NULL;
    if (!line)
        return -1;
    const char *last = strchrnul(line + 1, '\n');
    while (g_ascii_isdigit(last[-1]))
        last--;
    return g_ascii_isdigit(*last) ? g_ascii_strtoll(last, NULL, 10) : -1;
}

uint64_t procfs_mask(const char *text, const char *name)
{
    g_autofree char *label = g_strconcat("\n", name, ":", NULL);
    const char *line = text ? strstr(text, label) : NULL;
    return line ? g_ascii_strtoull(line + strlen(label), NULL, 16) : 0;
}

int64_t procfs_stat_field(pid_t tid, StatField field)
{
    /* The second field is the name, which may have spaces. */
    const guint index = field - 2;
    g_autofree char *stat = procfs_read("%d/stat", tid);
    g_auto(GStrv) fields = g_strsplit((stat ? strrchr(stat, ')') : NULL) ?: "", " ", -1);
    return g_strv_length(fields) > index ? g_ascii_strtoll(fields[index], NULL, 10) : -1;
}

pid_t procfs_parent(pid_t pid)
{
    g_autofree char *status = procfs_read("%d/status", pid);
    return (pid_t)procfs_field(status, "PPid");
}

bool procfs_has_signal(pid_t tid, const char *set, int number)
{
    g_autofree char *status = procfs_read("%d/status", tid);
    return procfs_mask(status, set) >> (number - 1) & 1;
}

uint64_t procfs_namespace(pid_t tid, const char *kind)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/ns/%s", tid, kind);
    struct stat file;
    return stat(path, &file) == 0 ? file.st_ino : 0;
}

char *procfs_foreign_root(pid_t tid)
{
    g_autofree char *root = g_strdup_printf("/proc/%d/root", tid);
    struct stat ours, theirs;
    return stat("/", &ours) == 0 && stat(root, &theirs) == 0 &&
                   (!file_is_same(&ours, &theirs) ||
                    procfs_namespace(tid, "mnt") != procfs_namespace(getpid(), "mnt"))
               ? g_steal_pointer(&root)
               : NULL;
}

bool procfs_has_own_seccomp_filter(pid_t tid)
{
    g_autofree char *ours = procfs_read("self/status"), *its = procfs_read("%d/status", tid);
    return procfs_field(its, "Seccomp") == SECCOMP_MODE_STRICT ||
           procfs_field(its, "Seccomp_filters") > procfs_field(ours, "Seccomp_filters");
}

bool procfs_maps_have_memfd(const char *maps, uint64_t inode)
{
    for (const char *name = maps; name && (name = strstr(name, " /memfd:heddle")); name++) {
        const char *number = name;
        while (number > maps && number[-1] == ' ')
            number--;
        while (number > maps && g_ascii_isdigit(number[-1]))
            number--;
        if (g_ascii_strtoull(number, NULL, 10) == inode)
            return true;
    }
    return false;
}

bool procfs_maps_memfd(pid_t pid, uint64_t inode)
{
    g_autofree char *maps = procfs_read("%d/maps", pid);
    return procfs_maps_have_memfd(maps, inode);
}

static GArray *list_ids(const char *path)
{
    GArray *pids = g_array_new(false, false, sizeof(pid_t));
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        const pid_t pid = (pid_t)g_ascii_strtoll(name, NULL, 10);
        if (pid > 0)
            g_array_append_val(pids, pid);
    }
    return pids;
}

GArray *procfs_processes(void)
{
    return list_ids("/proc");
}

bool procfs_thread_lives(pid_t tid)
{
    g_autofree char *status = procfs_read("%d/status", tid);
    return status && !strstr(status, "\nState:\tZ") && !strstr(status, "\nState:\tX");
}

GArray *procfs_threads(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    GArray *tids = list_ids(path);
    /* The leader comes first, and stays a zombie for as long as the others live. */
    if (tids->len && g_array_index(tids, pid_t, 0) == pid && !procfs_thread_lives(pid))
        g_array_remove_index(tids, 0);
    return tids;
}

bool procfs_environment_has(pid_t pid, const char *text)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/environ", pid);
    g_autofree char *variables = NULL;
    size_t size = 0;
    return g_file_get_contents(path, &variables, &size, NULL) &&
           memmem(variables, size, text, strlen(text));
}

bool procfs_any_environment_has(const char *text)
{
    g_autoptr(GArray) pids = procfs_processes();
    for (guint i = 0; i < pids->len; i++)
        if (procfs_environment_has(g_array_index(pids, pid_t, i), text))
            return true;
    return false;
}

/* Frees `ids`. With `inode` 0, the task need map no memfd. */
static pid_t find_inner_id(GArray *ids, pid_t inner_id, uint64_t inode)
{
    pid_t found = 0;
    for (guint i = 0; i < ids->len && !found; i++) {
        const pid_t id = g_array_index(ids, pid_t, i);
        g_autofree char *status = procfs_read("%d/status", id);
        if (procfs_field(status, "NSpid") == inner_id && (!inode || procfs_maps_memfd(id, inode)))
            found = id;
    }
    g_array_unref(ids);
    return found;
}

pid_t procfs_find_process(pid_t inner_pid, uint64_t inode)
{
    return find_inner_id(procfs_processes(), inner_pid, inode);
}

pid_t procfs_find_thread(pid_t pid, pid_t inner_tid)
{
    return find_inner_id(procfs_threads(pid), inner_tid, 0);
}

uint64_t procfs_auxiliary_value(pid_t pid, uint64_t type)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/auxv", pid);
    g_autofree uint64_t *words = NULL;
    size_t size = 0;
    g_file_get_contents(path, (char **)&words, &size, NULL);
    for (size_t i = 0; i + 1 < size / sizeof *words; i += 2)
        if (words[i] == type)
            return words[i + 1];
    return 0;
}

pid_t procfs_living_thread(pid_t pid)
{
    g_autoptr(GArray) tids = procfs_thread_lives(pid) ? NULL : procfs_threads(pid);
    return tids && tids->len ? g_array_index(tids, pid_t, 0) : pid;
}

int procfs_open_memory(pid_t tid, int access)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", tid);
    return open(path, access | O_CLOEXEC);
}

size_t procfs_read_memory(pid_t pid, uint64_t address, void *bytes, size_t size)
{
    const struct iovec here = {bytes, size}, there = {(void *)address, size};
    const ssize_t count = process_vm_readv(pid, &here, 1, &there, 1, 0);
    return count < 0 ? 0 : (size_t)count;
}

#include "collector/capture/mapped_code.h"

#include "collector/os/procfs.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

bool mapped_code_is_stubs(const char *path)
{
    return g_str_has_prefix(path, MEMFD_PATH_PREFIX STUBS_NAME ".");
}

/* Opening a mapping's own file takes a privilege, but the collector that made it has it open. */
static char *find_among_descriptors(const MappedCode *code)
{
    g_autofree char *path =
        g_strdup_printf("/proc/%d/fd", (int)strtol(strrchr(code->path, '.') + 1, NULL, 10));
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *entry = g_build_filename(path, name, NULL);
        g_autofree char *target = mapped_code_trim_path(g_file_read_link(entry, NULL));
        struct stat file;
        if (g_strcmp0(target, code->path) == 0 && stat(entry, &file) == 0 &&
            file.st_ino == code->inode)
            return g_steal_pointer(&entry);
    }
    return NULL;
}

/* The path may name another file here or by now, so the inode is checked. */
int mapped_code_open(const MappedCode *code, pid_t tid)
{
    g_auto(GStrv) ways = g_new0(char *, 5);
    ways[0] = (mapped_code_is_stubs(code->path) ? find_among_descriptors(code) : NULL)
                  ?: g_strdup(code->path);
    ways[1] = g_strdup_printf("/proc/%d/root%s", tid, code->path);
    ways[2] = g_strdup_printf("/proc/%d/exe", tid);
    ways[3] = g_strdup_printf("/proc/%d/map_files/%lx-%lx", tid, code->start, code->end);
    for (char **way = ways; *way; way++) {
        struct stat file;
        if (stat(*way, &file) != 0 || !S_ISREG(file.st_mode) || file.st_ino != code->inode)
            continue;
        const int fd = open(*way, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd >= 0)
            return fd;
    }
    return -1;
}

int mapped_code_open_as_owner(const MappedCode *code, pid_t tid)
{
    if (geteuid() != 0)
        return mapped_code_open(code, tid);
    /* The Uid and Gid lines each end with the file-system id. */
    g_autofree char *status = procfs_read("%d/status", tid);
    if (!status)
        return -1;
    const int group = setfsgid((gid_t)procfs_field(status, "Gid"));
    const int user = setfsuid((uid_t)procfs_field(status, "Uid"));
    const int fd = mapped_code_open(code, tid);
    setfsuid((uid_t)user);
    setfsgid((gid_t)group);
    return fd;
}

char *mapped_code_trim_path(char *path)
{
    if (path && g_str_has_suffix(path, " (deleted)"))
        path[strlen(path) - strlen(" (deleted)")] = '\0';
    return path;
}

bool mapped_code_is_module(const MappedCode *code)
{
    return code->inode || g_str_equal(code->path, "[vdso]");
}

/* Moves past a number and the character that must end it. */
static bool take_number(char **at, int base, char separator, uint64_t *number)
{
    *number = strtoull(*at, at, base);
    return *(*at)++ == separator;
}

/* A thread of the program may be waiting for this, and sscanf() is several times slower. */
bool mapped_code_parse(char *line, MappedCode *code)
{
    enum { RIGHTS = sizeof "rwxp" - 1 };
    if (!take_number(&line, 16, '-', &code->start) || !take_number(&line, 16, ' ', &code->end) ||
        strcspn(line, " ") != RIGHTS)
        return false;
    const char *rights = line;
    line += RIGHTS;
    uint64_t major = 0, minor = 0;
    if (!take_number(&line, 16, ' ', &code->offset) || !take_number(&line, 16, ':', &major) ||
        !take_number(&line, 16, ' ', &minor))
        return false;
    code->inode = strtoull(line, &line, 10);
    code->device = makedev((unsigned)major, (unsigned)minor);
    code->is_writable = rights[1] == 'w';
    code->is_executable = rights[2] == 'x';
    code->is_shared = rights[3] == 's';
    code->path = mapped_code_trim_path(g_strchomp(line + strspn(line, " ")));
    return true;
}

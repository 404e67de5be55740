#include "trace/disk_space.h"

#include "common/fail.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

enum { RESERVED_FRACTION = 20, MAX_RESERVE_BYTES = 1 << 30 };

DiskSpace disk_space_of(int fd)
{
    struct stat file;
    struct statvfs disk;
    if (fstat(fd, &file) != 0 || !(S_ISREG(file.st_mode) || S_ISDIR(file.st_mode)) ||
        fstatvfs(fd, &disk) != 0 || disk.f_blocks == 0)
        return (DiskSpace){.free = UINT64_MAX};
    /* Less one block, since a file's last bytes take a whole one. */
    return (DiskSpace){.free = (uint64_t)(MAX(disk.f_bavail, 1) - 1) * disk.f_frsize,
                       .reserve = MIN((uint64_t)disk.f_blocks * disk.f_frsize / RESERVED_FRACTION,
                                      MAX_RESERVE_BYTES)};
}

char *disk_space_explain(DiskSpace space)
{
    return g_strdup_printf("the disk is nearly full, and its last %.1f MiB are left free",
                           (double)space.reserve / (1 << 20));
}

bool disk_space_check(int fd, uint64_t bytes, const char *path, GError **error)
{
    const DiskSpace space = disk_space_of(fd);
    if (bytes <= disk_space_room(space))
        return true;
    g_autofree char *reason = disk_space_explain(space);
    return fail(error, "cannot write %s: %s", path, reason);
}

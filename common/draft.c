#include "common/draft.h"

#include <fcntl.h>
#include <unistd.h>

int draft_open(Draft *draft, const char *target, mode_t mode)
{
    g_autofree char *folder = g_path_get_dirname(target);
    g_autofree char *unique = g_uuid_string_random();
    draft->path = g_strconcat(folder, "/.heddle-", unique, NULL);
    const int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    draft->is_unnamed = fd >= 0;
    /* NFS and FAT have no unnamed files. */
    return fd >= 0 ? fd : open(draft->path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
}

bool draft_link(Draft *draft, int fd)
{
    g_autofree char *unnamed = g_strdup_printf("/proc/self/fd/%d", fd);
    if (draft->is_unnamed &&
        linkat(AT_FDCWD, unnamed, AT_FDCWD, draft->path, AT_SYMLINK_FOLLOW) != 0)
        return false;
    draft->is_unnamed = false;
    return true;
}

void draft_clear(Draft *draft)
{
    if (draft->path)
        unlink(draft->path);
    g_clear_pointer(&draft->path, g_free);
}

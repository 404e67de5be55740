#include "common/files.h"

#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

bool file_is_open_as(const char *path, int fd)
{
    struct stat named, opened;
    return stat(path, &named) == 0 && fstat(fd, &opened) == 0 && file_is_same(&named, &opened);
}

bool file_begins_with(const char *path, const char *magic)
{
    /* Merely opening a FIFO or a device can have an effect. */
    const int fd = g_file_test(path, G_FILE_TEST_IS_REGULAR)
                       ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
                       : -1;
    if (fd < 0)
        return false;
    g_autofree char *start = g_malloc0(strlen(magic) + 1);
    const bool matches = pread(fd, start, strlen(magic), 0) > 0 && g_str_equal(start, magic);
    close(fd);
    return matches;
}

char *installed_path(const char *relative)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *bin = g_path_get_dirname(program ? program : ".");
    g_autofree char *prefix = g_path_get_dirname(bin);
    return g_build_filename(prefix, relative, NULL);
}

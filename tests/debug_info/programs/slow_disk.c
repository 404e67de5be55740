// Preloaded, it notes each opening of $SLOW_FILE in the folder $SLOW_NOTES, and holds it up until
// that has a file called "go".
// build: gcc -O2 -shared -fPIC $SRC -o $OUT
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void hold_up(const char *notes)
{
    const int folder = openat(AT_FDCWD, notes, O_RDONLY | O_CLOEXEC);
    const int log = openat(folder, "opened", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    dprintf(log, "once\n");
    close(log);
    while (faccessat(folder, "go", F_OK, 0) != 0)
        usleep(1000);
    close(folder);
}

int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    const mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    const char *slow = getenv("SLOW_FILE");
    if (slow && strcmp(path, slow) == 0)
        hold_up(getenv("SLOW_NOTES"));
    return openat(AT_FDCWD, path, flags, mode);
}

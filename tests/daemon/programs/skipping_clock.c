// Preloaded, it puts GLib's clock forward by a minute for each byte of the file "minutes".
// build: gcc -O2 -shared -fPIC $SRC -o $OUT
#include <stdint.h>
#include <sys/stat.h>
#include <time.h>

int64_t g_get_monotonic_time(void)
{
    struct stat minutes = {0};
    struct timespec now;
    stat("minutes", &minutes);
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec + 60 * minutes.st_size) * 1000000 + now.tv_nsec / 1000;
}

/* Puts the wall clock WALL_CLOCK_OFFSET_S ahead. A time namespace moves only the other clocks. */
// build: gcc -O2 -shared -fPIC $SRC -o $OUT -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>

int clock_gettime(clockid_t clock, struct timespec *time)
{
    static int (*real)(clockid_t, struct timespec *);
    if (!real)
        real = dlsym(RTLD_NEXT, "clock_gettime");
    const int result = real(clock, time);
    if (result == 0 && clock == CLOCK_REALTIME)
        time->tv_sec += strtol(getenv("WALL_CLOCK_OFFSET_S") ?: "0", NULL, 10);
    return result;
}

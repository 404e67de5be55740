// usage: deep-calls CALLS DEPTH
// Calls `target`, then `stepped`, DEPTH frames below main, and prints the nanoseconds per call of
// each. The first begins with a push, as most functions do; the second with a load.
// build: gcc -O2 -g -fno-optimize-sibling-calls $SRC -o $OUT
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile long total;

__attribute__((noipa, optimize("O0"))) void target(void)
{
    total++;
}

__attribute__((noipa)) void stepped(void)
{
    total++;
}

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

__attribute__((noipa)) static double descend(int depth, long calls, void (*function)(void))
{
    if (depth > 1)
        return descend(depth - 1, calls, function);
    double start = 0;
    /* The first call, which teaches the tracer the stack, is not timed. */
    for (long i = 0; i <= calls; i++) {
        function();
        if (i == 0)
            start = now_ns();
    }
    return (now_ns() - start) / calls;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    const double first = descend(atoi(argv[2]), atol(argv[1]), target);
    const double second = descend(atoi(argv[2]), atol(argv[1]), stepped);
    printf("ns per call: %f %f\n", first, second);
    return 0;
}

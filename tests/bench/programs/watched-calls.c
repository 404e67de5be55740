// usage: watched-calls CALLS DEPTH
// Calls `target`, DEPTH frames below main, and prints the nanoseconds per call. The function is
// long enough for any tracer to patch, and was not built for one.
// build: gcc -O2 -g -fno-optimize-sibling-calls $SRC -o $OUT
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile long total;

__attribute__((noipa)) void target(long amount)
{
    total += amount;
    total ^= amount;
}

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

__attribute__((noipa)) static double descend(int depth, long calls)
{
    if (depth > 1)
        return descend(depth - 1, calls);
    const double start = now_ns();
    for (long i = 0; i < calls; i++)
        target(i);
    return (now_ns() - start) / calls;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    printf("%f ns per call\n", descend(atoi(argv[2]), atol(argv[1])));
    return 0;
}

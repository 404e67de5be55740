/* Spends 70, 20 and 10 percent of its time in three functions. Usage: split ROUNDS */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

static __attribute__((noipa)) unsigned long burn(unsigned long steps)
{
    unsigned long value = steps;
    while (steps--)
        value = value * 6364136223846793005 + steps;
    return value;
}

static __attribute__((noipa)) void seventy(unsigned long tenth)
{
    sink += burn(7 * tenth);
}

static __attribute__((noipa)) void twenty(unsigned long tenth)
{
    sink += burn(2 * tenth);
}

static __attribute__((noipa)) void ten(unsigned long tenth)
{
    sink += burn(tenth);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    const double start = now();
    for (long rounds = argc > 1 ? atol(argv[1]) : 0; rounds > 0; rounds--) {
        /* Uneven, so that the rounds cannot keep step with a timer. */
        const unsigned long tenth = 2000000 + rand() % 1000000;
        seventy(tenth);
        twenty(tenth);
        ten(tenth);
    }
    printf("seconds: %f\n", now() - start);
}

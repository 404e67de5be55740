#include <time.h>

#define FRAME __attribute__((noipa))
#define NO_TAIL_CALL() __asm__ volatile("")

static inline long thread_cpu_us(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

/* Runs `statement` for that much CPU time, nearly all of it the user's. */
#define FOR_US(us, statement)                                             \
    for (const long end = thread_cpu_us() + (us); thread_cpu_us() < end;) \
        for (int turn = 0; turn < 5000; turn++) {                         \
            statement;                                                    \
        }

static FRAME void burn(long us)
{
    static __thread volatile unsigned long sink;
    FOR_US(us, sink = sink * 6364136223846793005 / 7 + 1)
}

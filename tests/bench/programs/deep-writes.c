/* deep-writes CALLS DEPTH: sends bytes to itself at that depth of the stack, and says what one
 * system call took. It pauses between bursts, so that a recorder keeps up on a busy machine. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { BURST = 2000, PAUSE_US = 30000 };

static int ends[2];

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

__attribute__((noinline)) static int exchange(int calls, int depth)
{
    volatile char frame[48] = "";
    if (depth > 0)
        return exchange(calls, depth - 1) + frame[0];
    char text[] = "*1\r\n$4\r\nPING\r\n";
    for (int i = 0; i < calls / 2; i++)
        if (write(ends[0], text, sizeof text - 1) < 0 || read(ends[1], text, sizeof text) < 0)
            abort();
    return 0;
}

int main(int count, char **words)
{
    if (count != 3 || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return 1;
    const int calls = atoi(words[1]);
    double total_ns = 0;
    for (int done = 0; done < calls; done += BURST) {
        usleep(PAUSE_US);
        const double start_ns = now_ns();
        exchange(BURST, atoi(words[2]));
        total_ns += now_ns() - start_ns;
    }
    printf("ns per call: %f\n", total_ns / calls);
    return 0;
}

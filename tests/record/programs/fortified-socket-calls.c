// Built with _FORTIFY_SOURCE, so its socket calls go to __recv_chk, __recvfrom_chk, __read_chk and
// __poll_chk. A recording must show 4 each of send, poll, recv, recvfrom and read under exchange.
// probe_lock: 4
#undef _FORTIFY_SOURCE
#define _FORTIFY_SOURCE 2
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noipa))
#define CHECK(x)                                               \
    do {                                                       \
        if (!(x)) {                                            \
            dprintf(1, "line %d: %s: FAILED\n", __LINE__, #x); \
            _exit(1);                                          \
        }                                                      \
    } while (0)

static pthread_mutex_t probe_mutex = PTHREAD_MUTEX_INITIALIZER;
static int probe_count;

NOINLINE void probe_lock(void)
{
    CHECK(pthread_mutex_lock(&probe_mutex) == 0);
    probe_count++;
    CHECK(pthread_mutex_unlock(&probe_mutex) == 0);
}

// Sizes unknown at compile time are what make the compiler pick the checking variants.
static volatile size_t chunk = 2;
static volatile nfds_t watched = 1;

NOINLINE void exchange(int out, int in)
{
    char got[8];
    struct pollfd waiting[1] = {{.fd = in, .events = POLLIN}};
    probe_lock();
    CHECK(send(out, "abcdef", 6, 0) == 6);
    CHECK(poll(waiting, watched, 5000) == 1);
    CHECK(recv(in, got, chunk, 0) == 2 && memcmp(got, "ab", 2) == 0);
    CHECK(recvfrom(in, got, chunk, 0, NULL, NULL) == 2 && memcmp(got, "cd", 2) == 0);
    CHECK(read(in, got, chunk) == 2 && memcmp(got, "ef", 2) == 0);
}

int main(void)
{
    alarm(60);
    int pair[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    for (int i = 0; i < 4; i++)
        exchange(pair[0], pair[1]);
    CHECK(probe_count == 4);
    puts("fortified-socket-calls ok");
    return 0;
}

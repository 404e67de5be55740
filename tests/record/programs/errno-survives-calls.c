// Reads errno, and a pending dlerror message, only after further lock and socket calls, as
// clean-up paths do. A recording must show 303 locks in each of two threads under check_errno,
// with the failed recv as EAGAIN and the failed send as EPIPE.
// probe_lock: 606
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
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

NOINLINE void *check_errno(void *arg)
{
    CHECK(dlsym(RTLD_DEFAULT, "a_name_nothing_defines") == NULL);
    errno = EDOM;
    probe_lock();
    CHECK(errno == EDOM);
    CHECK(dlerror() != NULL);

    for (int i = 0; i < 300; i++) {
        errno = 1000 + i;
        probe_lock();
        CHECK(errno == 1000 + i);
    }

    int pair[2];
    char byte;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    CHECK(recv(pair[0], &byte, 1, MSG_DONTWAIT) == -1);
    probe_lock();
    CHECK(errno == EAGAIN);
    close(pair[1]);
    CHECK(send(pair[0], "x", 1, MSG_NOSIGNAL) == -1);
    probe_lock();
    close(pair[0]);
    CHECK(errno == EPIPE);
    return arg;
}

int main(void)
{
    int errno_at_start = errno;
    alarm(60);
    pthread_t thread;
    check_errno(NULL);
    CHECK(pthread_create(&thread, NULL, check_errno, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
    CHECK(probe_count == 606);
    CHECK(errno_at_start == 0);
    puts("errno-survives-calls ok");
    return 0;
}

// Sits in epoll_wait, then in recv with a timeout, while a child exits. SIGCHLD has no handler, so
// neither call fails with EINTR. A recording must show each wait once, lasting its full 600 ms,
// and 4 locks under main. With an argument, for an attach, it repeats each wait until a SIGUSR1 is
// pending when it times out.
// probe_lock: 4
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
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

static pid_t start_short_child(void)
{
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        usleep(150000);
        _exit(0);
    }
    return child;
}

int main(int argc, char **argv)
{
    alarm(argc > 1 ? 0 : 60);
    sigset_t told;
    sigemptyset(&told);
    sigaddset(&told, SIGUSR1);
    CHECK(sigprocmask(SIG_BLOCK, &told, NULL) == 0);
    const struct timespec at_once = {0};
    int pair[2], poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(poller >= 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, pair[0], &event) == 0);

    probe_lock();
    pid_t child = start_short_child();
    do
        CHECK(epoll_wait(poller, &event, 1, 600) == 0);
    while (argc > 1 && sigtimedwait(&told, NULL, &at_once) < 0);
    CHECK(waitpid(child, NULL, 0) == child);
    probe_lock();

    char byte;
    struct timeval limit = {.tv_usec = 600000};
    CHECK(setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0);
    probe_lock();
    child = start_short_child();
    do
        CHECK(recv(pair[0], &byte, 1, 0) == -1 && errno == EAGAIN);
    while (argc > 1 && sigtimedwait(&told, NULL, &at_once) < 0);
    CHECK(waitpid(child, NULL, 0) == child);
    probe_lock();
    CHECK(probe_count == 4);
    puts("epoll-wait-uninterrupted ok");
    return 0;
}

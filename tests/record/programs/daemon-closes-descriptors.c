// Daemonises (two forks, setsid, chdir, closefrom), then reuses the low descriptor numbers for
// sockets whose contents must stay untouched. A recording must show 2 locks in the first process
// and 11 in the daemon, 10 of them after the descriptors were closed.
// probe_lock: 13
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>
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

#define PAIRS 24

NOINLINE void serve(int depth)
{
    volatile char request[8192];
    request[0] = depth;
    probe_lock();
    if (depth > 1)
        serve(depth - 1);
    CHECK(request[0] == depth);
}

NOINLINE void run_daemon(int report)
{
    alarm(60);
    CHECK(chdir("/") == 0);
    probe_lock();
    CHECK(dup2(report, 3) == 3);
    closefrom(4);
    for (int fd = 4; fd < 4 + 2 * PAIRS; fd += 2) {
        int pair[2];
        CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
        CHECK(pair[0] == fd && pair[1] == fd + 1);
        CHECK(send(pair[0], "m", 1, 0) == 1 && send(pair[1], "m", 1, 0) == 1);
    }
    serve(10);
    for (int fd = 4; fd < 4 + 2 * PAIRS; fd++) {
        char got[16];
        CHECK(recv(fd, got, sizeof got, 0) == 1 && got[0] == 'm');
        CHECK(recv(fd, got, sizeof got, 0) == -1 && errno == EAGAIN);
    }
    CHECK(probe_count == 12);
    CHECK(write(3, "y", 1) == 1);
}

int main(void)
{
    alarm(60);
    int report[2], status;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, report) == 0);
    probe_lock();
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        CHECK(setsid() > 0);
        if (fork() == 0)
            run_daemon(report[1]);
        _exit(0);
    }
    close(report[1]);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    char verdict[16];
    CHECK(read(report[0], verdict, sizeof verdict) == 1 && verdict[0] == 'y');
    CHECK(read(report[0], verdict, sizeof verdict) == 0);
    probe_lock();
    puts("daemon-closes-descriptors ok");
    return 0;
}

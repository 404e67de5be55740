// Five processes lock 25 times each and end without running exit handlers: by _exit, abort,
// SIGTERM, SIGKILL and, for the parent, _exit again. A recording must show all 25 locks of each.
// probe_lock: 125
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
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

NOINLINE void last_work(void)
{
    for (int i = 0; i < 25; i++)
        probe_lock();
    CHECK(probe_count == 25);
}

int main(void)
{
    alarm(60);
    const int endings[] = {0, SIGABRT, SIGTERM, SIGKILL};
    CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0);
    for (int i = 0; i < 4; i++) {
        pid_t child = fork();
        CHECK(child >= 0);
        if (child == 0) {
            alarm(60);
            last_work();
            if (endings[i] == SIGABRT)
                abort();
            if (endings[i] != 0)
                raise(endings[i]);
            _exit(7);
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child);
        if (endings[i] == 0)
            CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 7);
        else
            CHECK(WIFSIGNALED(status) && WTERMSIG(status) == endings[i]);
    }
    last_work();
    puts("abrupt-exit ok");
    fflush(stdout);
    _exit(0);
}

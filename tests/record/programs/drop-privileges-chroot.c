// A child moves to an empty directory and, when run as root, chroots there and becomes uid 65534
// before starting a thread. A recording must show 2 locks in the parent and 5 under confined_work
// in each of the child's two threads, with names resolved although /proc is out of reach.
// probe_lock: 12
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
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

NOINLINE void *confined_work(void *arg)
{
    for (int i = 0; i < 5; i++)
        probe_lock();
    return arg;
}

NOINLINE void confine(const char *dir)
{
    alarm(60);
    CHECK(chdir(dir) == 0);
    if (geteuid() == 0) { // a container may refuse any of these even to root
        CHECK(chroot(".") == 0 || errno == EPERM);
        CHECK(setgid(65534) == 0 || errno == EPERM || errno == EINVAL);
        CHECK(setuid(65534) == 0 || errno == EPERM || errno == EINVAL);
    }
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, confined_work, NULL) == 0);
    confined_work(NULL);
    CHECK(pthread_join(thread, NULL) == 0);
    CHECK(probe_count == 11);
}

int main(void)
{
    alarm(60);
    char dir[4096];
    snprintf(dir, sizeof dir, "%s/confined-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    CHECK(mkdtemp(dir) != NULL);
    probe_lock();
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        confine(dir);
        exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    CHECK(rmdir(dir) == 0); // fails if anything was written there
    CHECK(status == 0);
    probe_lock();
    puts("drop-privileges-chroot ok");
    return 0;
}

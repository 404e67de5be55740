// Re-runs itself with an empty environment through vfork, posix_spawn and fork, and has one exec
// fail in a vfork child. A recording must show 3 locks in each of three children, which still see
// no variables, and 4 locks under the parent's own pid.
// probe_lock: 13
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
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

static char self[4096];
static char *child_args[] = {self, "child", NULL};
static char *no_variables[] = {NULL};
static volatile int exec_error;

static void expect_exit(pid_t child, int code)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == code);
    probe_lock();
}

NOINLINE pid_t start_with_vfork(const char *path)
{
    pid_t child = vfork();
    if (child == 0) {
        execve(path, child_args, no_variables);
        exec_error = errno;
        _exit(127);
    }
    return child;
}

int main(int argc, char **argv)
{
    (void)argv;
    alarm(60);
    if (argc > 1) {
        for (int i = 0; i < 3; i++)
            probe_lock();
        CHECK(environ[0] == NULL);
        return 0;
    }
    CHECK(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    expect_exit(start_with_vfork(""), 127);
    CHECK(exec_error == ENOENT);
    expect_exit(start_with_vfork(self), 0);

    pid_t child;
    CHECK(posix_spawn(&child, self, NULL, NULL, child_args, no_variables) == 0);
    expect_exit(child, 0);

    child = fork();
    if (child == 0) {
        execve(self, child_args, no_variables);
        _exit(127);
    }
    expect_exit(child, 0);
    CHECK(probe_count == 4);
    puts("spawn-with-empty-environment ok");
    return 0;
}

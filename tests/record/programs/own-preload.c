// A library that a user preloads. Each wrapper says that it was called.
// build: gcc -O2 -g -fPIC -shared $SRC -o $OUT -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    dprintf(1, "own lock\n");
    return ((int (*)(pthread_mutex_t *))dlsym(RTLD_NEXT, "pthread_mutex_lock"))(mutex);
}

int execv(const char *path, char *const *argv)
{
    dprintf(1, "own execv\n");
    return ((int (*)(const char *, char *const *))dlsym(RTLD_NEXT, "execv"))(path, argv);
}

int execvp(const char *name, char *const *argv)
{
    dprintf(1, "own execvp\n");
    return execvpe(name, argv, environ);
}

// For a program that holds many cases, and runs the one that its first argument names.
#pragma once
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noipa))
#define KEEP_FRAME() __asm__ volatile("" ::: "memory") // stops the call above becoming a jump
#define CHECK(x)                                                    \
    do {                                                            \
        if (!(x)) {                                                 \
            dprintf(2, "line %d: %s: FAILED (%m)\n", __LINE__, #x); \
            _exit(1);                                               \
        }                                                           \
    } while (0)
#define FACT(name, value) dprintf(1, "fact %s %ld\n", #name, (long)(value))

static char **arguments;
static void (*chosen)(void);

#define CASE(name)                                                                 \
    NOINLINE void name(void);                                                      \
    __attribute__((constructor)) static void offer_##name(int count, char **words) \
    {                                                                              \
        if (count > 1 && strcmp(words[1], #name) == 0)                             \
            chosen = name;                                                         \
    }                                                                              \
    void name(void)

static pthread_mutex_t probe_mutex = PTHREAD_MUTEX_INITIALIZER;

NOINLINE void probe_lock(void)
{
    CHECK(pthread_mutex_lock(&probe_mutex) == 0);
    CHECK(pthread_mutex_unlock(&probe_mutex) == 0);
}

NOINLINE void *probing_thread(void *unused)
{
    probe_lock();
    return unused;
}

static inline pthread_t start(void *(*routine)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, routine, argument) == 0);
    return thread;
}

static inline void *finish(pthread_t thread)
{
    void *result;
    CHECK(pthread_join(thread, &result) == 0);
    return result;
}

static inline void reap(pid_t child)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, __WALL) == child && status == 0);
}

// Until the thread whose id will appear at `tid` is in that system call, with that first argument.
static inline void await_syscall(volatile pid_t *tid, long number, long first)
{
    for (long now = -1, argument = 0; now != number || argument != first; usleep(200)) {
        char path[64];
        sprintf(path, "/proc/%d/syscall", *tid);
        FILE *file = fopen(path, "r");
        if (file && fscanf(file, "%ld %lx", &now, &argument) != 2)
            now = -1;
        if (file)
            fclose(file);
    }
}

int main(int count, char **words)
{
    (void)count;
    arguments = words;
    alarm(60);
    CHECK(chosen);
    chosen();
    return 0;
}

// Runs each line of its input on a new thread, one after another, so that no order can hang it.
// A word is a letter and a number: l, t, d and u lock, try, lock with a deadline and unlock m[N];
// r, w and x read, write and unlock rw[N]; c times out in a condition wait with m[N]; n destroys
// m[N] and makes it anew. A line may start with @N, to run N frames deeper, and with f, to run in a
// forked child. Every mutex is recursive.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef LOCKS
#define LOCKS 2000
#endif

pthread_mutex_t m[LOCKS];
pthread_rwlock_t rw[LOCKS];
static pthread_cond_t never;
static pthread_mutexattr_t recursive;

static int obey(char letter, long n)
{
    static const struct timespec past;
    switch (letter) {
    case 'l':
        return pthread_mutex_lock(&m[n]);
    case 't':
        return pthread_mutex_trylock(&m[n]);
    case 'd':
        return pthread_mutex_timedlock(&m[n], &past);
    case 'u':
        return pthread_mutex_unlock(&m[n]);
    case 'r':
        return pthread_rwlock_rdlock(&rw[n]);
    case 'w':
        return pthread_rwlock_wrlock(&rw[n]);
    case 'x':
        return pthread_rwlock_unlock(&rw[n]);
    case 'c':
        return !pthread_cond_timedwait(&never, &m[n], &past);
    default:
        return pthread_mutex_destroy(&m[n]) || pthread_mutex_init(&m[n], &recursive);
    }
}

__attribute__((noipa)) static void perform(char *words, long depth)
{
    if (depth > 0)
        perform(words, depth - 1);
    for (; depth == 0 && *words && *words != '\n'; words++) {
        const char letter = *words;
        if (letter != ' ' && obey(letter, strtol(words + 1, &words, 10)) != 0)
            abort();
    }
    __asm__ volatile("");
}

static void *run(void *line)
{
    char *words = line;
    const long depth = *words == '@' ? strtol(words + 1, &words, 10) : 0;
    perform(words, depth);
    return NULL;
}

int main(void)
{
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    for (int i = 0; i < LOCKS; i++)
        m[i] = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        pthread_t thread;
        if (*line != 'f') {
            pthread_create(&thread, NULL, run, line);
            pthread_join(thread, NULL);
        } else if (fork() == 0) {
            run(line + 1);
            _exit(0);
        } else {
            wait(NULL);
        }
    }
}

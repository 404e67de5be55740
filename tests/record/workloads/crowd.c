// Starts threads with small stacks, which lock and then sleep. Each line of its input is an order,
// and is answered with "ok" or with what failed.
//   start N ROUNDS   starts N threads, and waits until each has locked ROUNDS times
//   again 0 ROUNDS   has every thread lock ROUNDS times more
//   mlockall FLAGS 0
//   malloc BYTES 0
//   exec N 0         launches N programs that sleep until its input ends
//   run N 0          launches N programs, one after another
// build: gcc -O2 -g -pthread -D_GNU_SOURCE $SRC -o $OUT
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static sem_t done, turns[1000];
static long threads, rounds;

static void *work(void *turn)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    do {
        for (long i = 0; i < rounds; i++) {
            pthread_mutex_lock(&mutex);
            pthread_mutex_unlock(&mutex);
        }
        sem_post(&done);
    } while (sem_wait(turn) == 0);
    return NULL;
}

static int start(long count)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 65536);
    for (pthread_t thread; count--; sem_wait(&done)) {
        sem_init(&turns[threads], 0, 0);
        const int error = pthread_create(&thread, &small, work, &turns[threads++]);
        if (error)
            return error;
    }
    return 0;
}

static int again(void)
{
    for (long i = 0; i < threads; i++)
        sem_post(&turns[i]);
    for (long i = 0; i < threads; i++)
        sem_wait(&done);
    return 0;
}

// Each program echoes a byte once it runs, and then reads a pipe that only this process holds open.
static int launch(long count, int stays)
{
    for (; count; count--) {
        int in[2], out[2];
        pid_t child;
        posix_spawn_file_actions_t actions;
        if (pipe2(in, O_CLOEXEC) || pipe2(out, O_CLOEXEC))
            return errno;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, in[0], 0);
        posix_spawn_file_actions_adddup2(&actions, out[1], 1);
        const int error = posix_spawnp(&child, "cat", &actions, 0, (char *[]){"cat", 0}, environ);
        char byte = 0;
        if (error || write(in[1], &byte, 1) != 1 || read(out[0], &byte, 1) != 1)
            return error ?: errno;
        close(in[0]), close(out[0]), close(out[1]);
        if (!stays)
            close(in[1]), waitpid(child, NULL, 0);
    }
    return 0;
}

static int obey(const char *verb, long number)
{
    static void *volatile block;
    if (!strcmp(verb, "start"))
        return start(number);
    if (!strcmp(verb, "again"))
        return again();
    if (!strcmp(verb, "mlockall"))
        return mlockall(number) ? errno : 0;
    if (!strcmp(verb, "malloc"))
        return (block = malloc(number)) ? 0 : errno;
    return launch(number, !strcmp(verb, "exec"));
}

int main(void)
{
    char verb[16];
    sem_init(&done, 0, 0);
    for (long number; scanf("%15s %ld %ld", verb, &number, &rounds) == 3; fflush(stdout)) {
        const int error = obey(verb, number);
        printf("%s\n", error ? strerror(error) : "ok");
    }
    return 0;
}

/* For each line of input, works in a thread that it had from the start and in a new one, and
 * answers. Usage: told IDLE_THREADS MICROSECONDS */
#include "busy.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static long each_us;

static FRAME void *idle(void *unused)
{
    for (;;)
        pause();
}

static FRAME void *new_thread(void *unused)
{
    burn(each_us);
    return NULL;
}

static FRAME void *old_thread(void *unused)
{
    for (char line[8]; puts("ready"), fflush(stdout), fgets(line, sizeof line, stdin);) {
        pthread_t thread;
        burn(each_us);
        pthread_create(&thread, NULL, new_thread, NULL);
        pthread_join(thread, NULL);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    each_us = atol(argv[2]);
    for (int left = atoi(argv[1]); left > 0; left--)
        pthread_create(&thread, NULL, idle, NULL);
    pthread_create(&thread, NULL, old_thread, NULL);
    pthread_join(thread, NULL);
}

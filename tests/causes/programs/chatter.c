/* Threads write and read one channel at once. Every unit of data names the write that made it, so
 * each read can print where its first byte came from: READER_TID READ WRITER_TID WRITE, with calls
 * counted from 0 in each thread. Usage: chatter KIND WRITERS READERS */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { WRITES = 200, MOST_UNITS = 5, MOST_THREADS = 8 };

typedef struct {
    int tid, write;
} Unit;

static int ends[2]; /* reading, writing */

static void *write_all(void *seed)
{
    unsigned state = (unsigned)(size_t)seed;
    for (int i = 0; i < WRITES; i++) {
        Unit units[MOST_UNITS];
        const size_t count = 1 + rand_r(&state) % MOST_UNITS;
        for (size_t j = 0; j < count; j++)
            units[j] = (Unit){gettid(), i};
        assert(write(ends[1], units, count * sizeof *units) == (ssize_t)(count * sizeof *units));
        if (rand_r(&state) % 2)
            usleep(20);
    }
    return NULL;
}

static void *read_all(void *seed)
{
    unsigned state = (unsigned)(size_t)seed;
    Unit units[MOST_UNITS];
    for (int i = 0; read(ends[0], units, (1 + rand_r(&state) % MOST_UNITS) * sizeof *units) > 0;
         i++)
        printf("%d %d %d %d\n", gettid(), i, units->tid, units->write);
    return NULL;
}

static void open_tcp(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    socklen_t size = sizeof address;
    const int bound = socket(AF_INET, SOCK_STREAM, 0);
    assert(bind(bound, (void *)&address, size) == 0);
    assert(getsockname(bound, (void *)&address, &size) == 0);
    assert(listen(bound, 1) == 0);
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    assert(connect(ends[1], (void *)&address, size) == 0);
    ends[0] = accept(bound, NULL, NULL);
}

int main(int count, char **arguments)
{
    assert(count == 4);
    const char *kind = arguments[1];
    const size_t writers = atoi(arguments[2]), readers = atoi(arguments[3]);
    if (strcmp(kind, "pipe") == 0)
        assert(pipe(ends) == 0);
    else if (strcmp(kind, "tcp") == 0)
        open_tcp();
    else
        assert(socketpair(AF_UNIX, strcmp(kind, "unix") ? SOCK_SEQPACKET : SOCK_STREAM, 0, ends) ==
               0);
    pthread_t threads[MOST_THREADS];
    for (size_t i = 0; i < writers + readers; i++)
        pthread_create(&threads[i], NULL, i < writers ? write_all : read_all, (void *)i);
    for (size_t i = 0; i < writers + readers; i++) {
        if (i == writers)
            close(ends[1]);
        pthread_join(threads[i], NULL);
    }
    return 0;
}

// conversations SHAPE N: the main thread makes N requests of a server in the same process.
//   pool         one connection; its reader hands each request to one of four workers
//   connections  the same, with a new connection for each request
//   threads      one connection; its reader starts a thread for each request
//   crowd        N/100 connections, each with a thread, all open at once
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { WORKERS = 4, REQUESTS_IN_CROWD = 100, NONE = -1 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t filled = PTHREAD_COND_INITIALIZER;
static long queued = NONE, count;
static const char *shape;
static int listener;

static bool is(const char *name)
{
    return strcmp(shape, name) == 0;
}

static void start(void *(*routine)(void *), long argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, routine, (void *)argument) != 0)
        abort();
    pthread_detach(thread);
}

static void *reply(void *connection)
{
    return (void *)write((int)(long)connection, "k", 1);
}

static void *work(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&mutex);
        while (queued == NONE)
            pthread_cond_wait(&filled, &mutex);
        const long connection = queued;
        queued = NONE;
        pthread_mutex_unlock(&mutex);
        reply((void *)connection);
    }
    return unused;
}

static void *serve(void *connection)
{
    for (char byte; read((int)(long)connection, &byte, 1) == 1;) {
        if (is("crowd")) {
            reply(connection);
        } else if (is("threads")) {
            start(reply, (long)connection);
        } else {
            pthread_mutex_lock(&mutex);
            queued = (long)connection;
            pthread_cond_signal(&filled);
            pthread_mutex_unlock(&mutex);
        }
    }
    close((int)(long)connection);
    return NULL;
}

static void *accept_all(void *unused)
{
    for (long connection; (connection = accept(listener, NULL, NULL)) >= 0;) {
        if (is("crowd"))
            start(serve, connection);
        else
            serve((void *)connection);
    }
    return unused;
}

static int dial(void)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    const int connection = socket(AF_UNIX, SOCK_STREAM, 0);
    if (getsockname(listener, (void *)&address, &size) ||
        connect(connection, (void *)&address, size))
        abort();
    return connection;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    shape = argv[1];
    count = atol(argv[2]);
    listener = socket(AF_UNIX, SOCK_STREAM, 0);
    // The kernel chooses a name.
    if (bind(listener, &(struct sockaddr){AF_UNIX}, sizeof(sa_family_t)) || listen(listener, 64))
        abort();
    start(accept_all, 0);
    for (int i = 0; i < WORKERS; i++)
        start(work, 0);
    const long open = is("crowd") ? count / REQUESTS_IN_CROWD : 1;
    int *connections = calloc(open, sizeof *connections);
    for (long i = 0; i < count; i++) {
        int *connection = &connections[i % open];
        if (i < open || is("connections"))
            *connection = dial();
        char byte = 0;
        if (write(*connection, &byte, 1) != 1 || read(*connection, &byte, 1) != 1)
            abort();
        if (is("connections"))
            close(*connection);
    }
}

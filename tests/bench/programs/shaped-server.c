// A server with a thread for each connection, and its client, whose call tree has a chosen shape.
// usage: shaped-server CONNECTIONS REQUESTS DEPTH LOCKS
// Each connection carries REQUESTS requests. Each request goes DEPTH frames down one of 4,096
// paths, and there takes a lock LOCKS times.
// build: gcc -O2 -g -pthread -fno-optimize-sibling-calls $SRC -o $OUT
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))

enum { PATHS = 4096 };

static long connections, requests, depth, locks;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

static void check(int is_fine, const char *what)
{
    if (!is_fine) {
        perror(what);
        exit(1);
    }
}

FRAME void update(void)
{
    for (long i = 0; i < locks; i++) {
        pthread_mutex_lock(&table_lock);
        pthread_mutex_unlock(&table_lock);
    }
}

typedef void Step(long left, unsigned path);
Step step_even, step_odd;
static Step *const steps[] = {step_even, step_odd};

#define STEP(name)                                \
    FRAME void name(long left, unsigned path)     \
    {                                             \
        if (left > 1)                             \
            steps[path & 1](left - 1, path >> 1); \
        else                                      \
            update();                             \
    }
STEP(step_even)
STEP(step_odd)

FRAME void *serve(void *connection)
{
    const int peer = (int)(long)connection;
    for (unsigned path; recv(peer, &path, sizeof path, 0) == sizeof path;) {
        step_even(depth, path);
        check(send(peer, &path, sizeof path, 0) == sizeof path, "send");
    }
    close(peer);
    return NULL;
}

FRAME void ask(const struct sockaddr *address, socklen_t length)
{
    const int peer = socket(AF_UNIX, SOCK_STREAM, 0);
    check(connect(peer, address, length) == 0, "connect");
    for (long i = 0; i < requests; i++) {
        unsigned path = (unsigned)rand() % PATHS;
        check(send(peer, &path, sizeof path, 0) == sizeof path, "send");
        check(recv(peer, &path, sizeof path, 0) == sizeof path, "recv");
    }
    close(peer);
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        fputs("usage: shaped-server CONNECTIONS REQUESTS DEPTH LOCKS\n", stderr);
        return 2;
    }
    connections = atol(argv[1]);
    requests = atol(argv[2]);
    depth = atol(argv[3]);
    locks = atol(argv[4]);

    /* Bound with no name, it gets one from the kernel. */
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    struct sockaddr *address = (struct sockaddr *)&name;
    socklen_t length = sizeof name;
    const int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    check(bind(listener, address, sizeof name.sun_family) == 0 && listen(listener, 1) == 0 &&
              getsockname(listener, address, &length) == 0,
          "listen");
    const pid_t client = fork();
    check(client >= 0, "fork");
    for (long i = 0; i < connections; i++) {
        if (client == 0) {
            ask(address, length);
            continue;
        }
        pthread_t thread;
        const long peer = accept(listener, NULL, NULL);
        check(peer >= 0 && pthread_create(&thread, NULL, serve, (void *)peer) == 0, "accept");
        pthread_join(thread, NULL);
    }
    int status = 0;
    return client > 0 && (waitpid(client, &status, 0) != client || status != 0);
}

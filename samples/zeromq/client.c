/* usage: zeromq-client ENDPOINT_FILE REQUESTS [quit]
 *
 * Sends REQUESTS requests from a REQ socket, back to back, then asks the server to quit if told
 * to. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <zmq.h>

enum { TEXT_BYTES = 256 };

static double now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static bool ask(void *socket, const char *name, char reply[TEXT_BYTES])
{
    memset(reply, 0, TEXT_BYTES);
    return zmq_send(socket, name, strlen(name), 0) >= 0 &&
           zmq_recv(socket, reply, TEXT_BYTES - 1, 0) >= 0;
}

static bool greet(void *socket, long requests, bool quit)
{
    char reply[TEXT_BYTES];
    const double start_us = now_us();
    for (long i = 0; i < requests; i++)
        if (!ask(socket, "world", reply))
            return false;
    if (requests > 0)
        printf("%s (%g us/request)\n", reply, (now_us() - start_us) / (double)requests);
    return !quit || ask(socket, "quit", reply);
}

static bool read_endpoint(const char *path, char endpoint[TEXT_BYTES])
{
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    const bool found = fscanf(file, "%255s", endpoint) == 1;
    fclose(file);
    return found;
}

int main(int argc, char **argv)
{
    const bool quit = argc == 4 && strcmp(argv[3], "quit") == 0;
    char *end = NULL;
    const long requests = argc == 3 || quit ? strtol(argv[2], &end, 10) : -1;
    if (requests < 0 || end == argv[2] || *end != '\0') {
        fputs("usage: zeromq-client ENDPOINT_FILE REQUESTS [quit]\n", stderr);
        return 2;
    }
    char endpoint[TEXT_BYTES];
    if (!read_endpoint(argv[1], endpoint)) {
        fprintf(stderr, "zeromq-client: cannot read %s\n", argv[1]);
        return 1;
    }
    void *context = zmq_ctx_new();
    void *socket = zmq_socket(context, ZMQ_REQ);
    const bool done = zmq_connect(socket, endpoint) == 0 && greet(socket, requests, quit);
    if (!done)
        fprintf(stderr, "zeromq-client: %s\n", zmq_strerror(zmq_errno()));
    zmq_close(socket);
    zmq_ctx_term(context);
    return done ? 0 : 1;
}

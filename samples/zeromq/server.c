/* usage: zeromq-server ENDPOINT_FILE
 *
 * Greets each name that comes to a REP socket on a free port of 127.0.0.1, until that is "quit".
 * ENDPOINT_FILE appears once it is ready. */
#include "samples/publish.h"

#include <string.h>
#include <zmq.h>

enum { TEXT_BYTES = 256 };

static bool serve(void *socket)
{
    for (bool quit = false; !quit;) {
        char name[TEXT_BYTES] = "";
        char reply[2 * TEXT_BYTES];
        if (zmq_recv(socket, name, sizeof name - 1, 0) < 0)
            return false;
        quit = strcmp(name, "quit") == 0;
        snprintf(reply, sizeof reply, "Hello, %s", name);
        if (zmq_send(socket, reply, strlen(reply), 0) < 0)
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: zeromq-server ENDPOINT_FILE\n", stderr);
        return 2;
    }
    void *context = zmq_ctx_new();
    void *socket = zmq_socket(context, ZMQ_REP);
    char endpoint[TEXT_BYTES];
    size_t size = sizeof endpoint;
    const bool served = zmq_bind(socket, "tcp://127.0.0.1:*") == 0 &&
                        zmq_getsockopt(socket, ZMQ_LAST_ENDPOINT, endpoint, &size) == 0 &&
                        publish(endpoint, argv[1]) && serve(socket);
    if (!served)
        fprintf(stderr, "zeromq-server: %s\n", zmq_strerror(zmq_errno()));
    zmq_close(socket);
    zmq_ctx_term(context);
    return served ? 0 : 1;
}

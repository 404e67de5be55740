// usage: zeromq_server PORT
//
// Echoes each message on a REP socket. A message of N bytes is served by handle_N, which takes a
// lock, so that the stacks of recorded calls tell whose work they were.
//
// build: gcc -O1 $SRC -o $OUT -lzmq -lpthread
#include <pthread.h>
#include <stdio.h>
#include <zmq.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

#define HANDLER(bytes)                                      \
    __attribute__((noipa)) static void handle_##bytes(void) \
    {                                                       \
        pthread_mutex_lock(&mutex);                         \
        pthread_mutex_unlock(&mutex);                       \
    }

HANDLER(1)
HANDLER(2)
HANDLER(3)
HANDLER(4)
HANDLER(5)
HANDLER(6)
HANDLER(7)
HANDLER(8)

int main(int argc, char **argv)
{
    void (*const handlers[])(void) = {handle_1, handle_2, handle_3, handle_4,
                                      handle_5, handle_6, handle_7, handle_8};
    char text[64];
    void *socket = zmq_socket(zmq_ctx_new(), ZMQ_REP);
    if (argc != 2 || snprintf(text, sizeof text, "tcp://127.0.0.1:%s", argv[1]) < 0 ||
        zmq_bind(socket, text) != 0)
        return 2;
    for (;;) {
        const int bytes = zmq_recv(socket, text, sizeof text, 0);
        if (bytes < 1 || bytes > 8)
            return 1;
        handlers[bytes - 1]();
        zmq_send(socket, text, (size_t)bytes, 0);
    }
}

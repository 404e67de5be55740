// Runs THREADS threads, four at a time. Each sends MESSAGES messages to main over a socket pair.
// usage: messengers THREADS MESSAGES
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { AT_ONCE = 4, MESSAGE_BYTES = 16 };

static long messages;

static void *messenger(void *socket)
{
    static const char message[MESSAGE_BYTES];
    for (long i = 0; i < messages; i++)
        if (write((int)(intptr_t)socket, message, sizeof message) != sizeof message)
            exit(1);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    messages = atol(argv[2]);
    for (long left = atol(argv[1]); left > 0; left -= AT_ONCE) {
        pthread_t threads[AT_ONCE];
        int pairs[AT_ONCE][2];
        char message[MESSAGE_BYTES];
        for (int i = 0; i < AT_ONCE; i++)
            if (socketpair(AF_UNIX, SOCK_STREAM, 0, pairs[i]) != 0 ||
                pthread_create(&threads[i], NULL, messenger, (void *)(intptr_t)pairs[i][1]) != 0)
                return 1;
        for (long i = 0; i < messages * AT_ONCE; i++)
            if (read(pairs[i % AT_ONCE][0], message, sizeof message) != sizeof message)
                return 1;
        for (int i = 0; i < AT_ONCE; i++) {
            pthread_join(threads[i], NULL);
            close(pairs[i][0]);
            close(pairs[i][1]);
        }
    }
    return 0;
}

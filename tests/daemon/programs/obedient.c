// Carries out "lock COUNT" and "send BYTES" from its input, and prints "done" after each.
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

__attribute__((noipa)) void take_locks(int count)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    while (count--) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    }
}

int main(void)
{
    char order[16] = "";
    int pair[2], amount;
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair) != 0)
        return 1;
    while (scanf("%15s %d", order, &amount) == 2) {
        if (strcmp(order, "lock") == 0)
            take_locks(amount);
        else
            send(pair[0], order, (size_t)amount, 0);
        puts("done");
        fflush(stdout);
    }
    return 0;
}

// usage: shop ORDERS [audit]
// Thread "clerk" answers ORDERS requests on each of two connections from main: 10 bytes in, 100
// out, with one lock of `ledger` in `book`, and with `audit` one of `journal` too. Thread "idler"
// waits until the process ends. `stock` allocates 1,234 bytes. Prints the two clients' ports.
// build: gcc -O1 -g -pthread -fno-optimize-sibling-calls $SRC -o $OUT
#define _GNU_SOURCE
#include "../../viz/programs/waiter.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))

enum { CLIENTS = 2, ORDER_BYTES = 10, RECEIPT_BYTES = 100, LINGER_US = 100000 };

pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER, journal = PTHREAD_MUTEX_INITIALIZER;
static sem_t never;
static int listener, audits;

FRAME void stock(void)
{
    static void *volatile shelf;
    shelf = malloc(1234);
    free(shelf);
}

FRAME void audit(void)
{
    pthread_mutex_lock(&journal);
    pthread_mutex_unlock(&journal);
}

FRAME void book(void)
{
    pthread_mutex_lock(&ledger);
    if (audits)
        audit();
    pthread_mutex_unlock(&ledger);
}

FRAME void *serve(void *unused)
{
    char bytes[RECEIPT_BYTES] = "";
    pthread_setname_np(pthread_self(), "clerk");
    for (int i = 0; i < CLIENTS; i++) {
        int connection = accept(listener, NULL, NULL);
        while (recv(connection, bytes, ORDER_BYTES, MSG_WAITALL) > 0) {
            book();
            send(connection, bytes, RECEIPT_BYTES, 0);
        }
    }
    return unused;
}

FRAME void *idle(void *unused)
{
    pthread_setname_np(pthread_self(), "idler");
    sem_wait(&never);
    return unused;
}

FRAME void order(struct sockaddr_in address, int orders)
{
    char bytes[RECEIPT_BYTES] = "";
    int connection = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(connection, &address, sizeof address) != 0)
        exit(1);
    getsockname(connection, &address, &(socklen_t){sizeof address});
    printf("%d\n", ntohs(address.sin_port));
    while (orders-- > 0) {
        send(connection, bytes, ORDER_BYTES, 0);
        recv(connection, bytes, RECEIPT_BYTES, MSG_WAITALL);
    }
    close(connection);
}

int main(int count, char **arguments)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    audits = count > 2;
    listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, &address, sizeof address) != 0 || listen(listener, CLIENTS) != 0)
        return 1;
    getsockname(listener, &address, &(socklen_t){sizeof address});
    stock();

    pthread_t clerk, idler;
    sem_init(&never, 0, 0);
    pthread_create(&idler, NULL, idle, NULL);
    await_waiter(&never);
    pthread_create(&clerk, NULL, serve, NULL);
    for (int i = 0; i < CLIENTS; i++)
        order(address, atoi(arguments[1]));
    pthread_join(clerk, NULL);
    usleep(LINGER_US);
    return 0;
}

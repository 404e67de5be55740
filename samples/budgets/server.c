/* A small HTTP server for the CI job in doc/budgets.md. A request takes one lock, the stock's. With
 * -DCOUNT_VISITS it takes a second, which is the change that the job is there to catch.
 *
 *     server ADDRESS-FILE
 *
 * It serves one connection, and ends with it. */
#include "../publish.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t stock_mutex = PTHREAD_MUTEX_INITIALIZER;
static int stock = 1000000;

#ifdef COUNT_VISITS
static pthread_mutex_t visits_mutex = PTHREAD_MUTEX_INITIALIZER;
int visits;

static void count_visit(void)
{
    pthread_mutex_lock(&visits_mutex);
    visits++;
    pthread_mutex_unlock(&visits_mutex);
}
#endif

static int reserve_item(void)
{
    pthread_mutex_lock(&stock_mutex);
    const int item = --stock;
    pthread_mutex_unlock(&stock_mutex);
    return item;
}

static bool answer(int connection)
{
    char text[4096] = "";
    for (size_t size = 0; !strstr(text, "\r\n\r\n");) {
        const ssize_t more = recv(connection, text + size, sizeof text - 1 - size, 0);
        if (more <= 0)
            return false;
        size += (size_t)more;
    }
#ifdef COUNT_VISITS
    count_visit();
#endif
    const int size = snprintf(text, sizeof text,
                              "HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\n%06d\n", reserve_item());
    return send(connection, text, (size_t)size, MSG_NOSIGNAL) == size;
}

int main(int count, char **words)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (count != 2 || bind(listener, (struct sockaddr *)&address, size) != 0 ||
        listen(listener, 1) != 0 || getsockname(listener, (struct sockaddr *)&address, &size) != 0)
        return 1;
    char text[sizeof "127.0.0.1:65535"];
    snprintf(text, sizeof text, "127.0.0.1:%u", ntohs(address.sin_port));
    if (!publish(text, words[1]))
        return 1;
    const int connection = accept(listener, NULL, NULL);
    while (answer(connection))
        continue;
    return close(connection) != 0;
}

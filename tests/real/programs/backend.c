/* usage: backend PORT LOG [-d MICROSECONDS] [-b MICROSECONDS] [-s] [-1]
 *
 * An HTTP/1.1 server on 127.0.0.1, with a thread for each connection. It appends the client's port
 * and the path of each request to LOG.
 *
 *   -d  sleeps this long before each reply
 *   -b  sleeps this long between a reply's headers and its body
 *   -s  replies through stdio
 *   -1  has one thread, which serves a connection to its end before it accepts the next */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HEAD_BYTES = 2048, BODY_BYTES = 100 };

static int log_file;
static useconds_t reply_delay_us, body_delay_us;
static bool through_stdio;
/* Since glibc 2.37, dprintf bypasses stdio's streams, and Heddle is known not to see it. */
static __thread FILE *stream;

static bool put(int connection, const char *text)
{
    if (stream)
        return fputs(text, stream) >= 0 && fflush(stream) == 0;
    if (through_stdio)
        return dprintf(connection, "%s", text) > 0;
    return send(connection, text, strlen(text), MSG_NOSIGNAL) > 0;
}

/* Clients do not pipeline, and send a body only after "100 Continue". */
static bool read_request(int connection, char head[HEAD_BYTES])
{
    size_t size = 0;
    do {
        ssize_t got = read(connection, head + size, HEAD_BYTES - 1 - size);
        if (got <= 0)
            return false;
        size += (size_t)got;
        head[size] = '\0';
    } while (!strstr(head, "\r\n\r\n"));
    char body[BODY_BYTES];
    return !strcasestr(head, "Expect: 100-continue") ||
           (put(connection, "HTTP/1.1 100 Continue\r\n\r\n") &&
            recv(connection, body, sizeof body, MSG_WAITALL) == sizeof body);
}

static bool reply(int connection)
{
    char text[HEAD_BYTES];
    char body[BODY_BYTES + 1] = "";
    memset(body, 'x', BODY_BYTES);
    snprintf(text, sizeof text, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", BODY_BYTES,
             body_delay_us ? "" : body);
    usleep(reply_delay_us);
    if (!put(connection, text))
        return false;
    return !body_delay_us || (usleep(body_delay_us) == 0 && put(connection, body));
}

static void *serve(void *argument)
{
    const int connection = (int)(intptr_t)argument;
    struct sockaddr_in peer = {0};
    getpeername(connection, (struct sockaddr *)&peer, &(socklen_t){sizeof peer});
    setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (through_stdio && __GLIBC_PREREQ(2, 37))
        stream = fdopen(connection, "w");
    char head[HEAD_BYTES];
    char path[64];
    while (read_request(connection, head) && sscanf(head, "%*s %63s", path) == 1) {
        dprintf(log_file, "%d %s\n", ntohs(peer.sin_port), path);
        if (!reply(connection) || strcasestr(head, "Connection: close"))
            break;
    }
    stream ? fclose(stream) : close(connection);
    return NULL;
}

int main(int argc, char **argv)
{
    bool one_thread = false;
    for (int option; (option = getopt(argc, argv, "d:b:s1")) != -1;) {
        if (option == 'd')
            reply_delay_us = (useconds_t)strtoul(optarg, NULL, 10);
        if (option == 'b')
            body_delay_us = (useconds_t)strtoul(optarg, NULL, 10);
        through_stdio |= option == 's';
        one_thread |= option == '1';
    }
    if (argc - optind != 2)
        return 2;
    const struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)strtoul(argv[optind], NULL, 10)),
        .sin_addr = {htonl(INADDR_LOOPBACK)},
    };
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    log_file = open(argv[optind + 1], O_WRONLY | O_CREAT | O_APPEND, 0644);
    if (log_file < 0 || bind(listener, (const struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 64) != 0) {
        perror("backend");
        return 1;
    }
    for (;;) {
        pthread_t thread;
        const intptr_t connection = accept(listener, NULL, NULL);
        if (connection >= 0 && one_thread)
            serve((void *)connection);
        else if (connection >= 0 && pthread_create(&thread, NULL, serve, (void *)connection) == 0)
            pthread_detach(thread);
    }
}

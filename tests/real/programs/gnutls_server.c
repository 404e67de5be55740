/* usage: gnutls_server PORT CERTIFICATE
 *
 * Answers HTTP requests without a body, on a thread for each connection. Every other reply is
 * corked, so that its two parts go in one record. */
// build: gcc -O2 -g -pthread $SRC -o $OUT -lgnutls
#include <arpa/inet.h>
#include <assert.h>
#include <gnutls/gnutls.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char HEAD[] = "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n", BODY[] = "hello";
static gnutls_certificate_credentials_t credentials;

static bool read_request(gnutls_session_t session, int connection)
{
    char head[1024] = "";
    for (size_t size = 0; !strstr(head, "\r\n\r\n");) {
        poll(&(struct pollfd){connection, POLLIN, 0}, 1, -1);
        const ssize_t got = gnutls_record_recv(session, head + size, sizeof head - 1 - size);
        if (got <= 0)
            return false;
        size += (size_t)got;
    }
    return true;
}

static void *serve(void *argument)
{
    const int connection = (int)(intptr_t)argument;
    gnutls_session_t session;
    setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    gnutls_init(&session, GNUTLS_SERVER | GNUTLS_NO_SIGNAL);
    gnutls_set_default_priority(session);
    gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, credentials);
    gnutls_transport_set_int(session, connection);
    const bool is_secured = gnutls_handshake(session) == 0;
    for (bool corks = false; is_secured && read_request(session, connection); corks = !corks) {
        if (corks)
            gnutls_record_cork(session);
        gnutls_record_send(session, HEAD, strlen(HEAD));
        gnutls_record_send(session, BODY, strlen(BODY));
        if (corks)
            gnutls_record_uncork(session, GNUTLS_RECORD_WAIT);
    }
    gnutls_deinit(session);
    close(connection);
    return NULL;
}

int main(int argc, char **argv)
{
    assert(argc == 3 && gnutls_certificate_allocate_credentials(&credentials) == 0);
    assert(gnutls_certificate_set_x509_key_file(credentials, argv[2], argv[2],
                                                GNUTLS_X509_FMT_PEM) == 0);
    const struct sockaddr_in address = {
        AF_INET, htons((uint16_t)strtoul(argv[1], NULL, 10)), {htonl(INADDR_LOOPBACK)}, {0}};
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    assert(bind(listener, (const struct sockaddr *)&address, sizeof address) == 0);
    assert(listen(listener, 64) == 0);
    for (pthread_t thread;;) {
        const intptr_t connection = accept(listener, NULL, NULL);
        if (connection >= 0 && pthread_create(&thread, NULL, serve, (void *)connection) == 0)
            pthread_detach(thread);
    }
}

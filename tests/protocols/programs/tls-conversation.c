/* usage: tls-conversation WAY CERTIFICATE
 *
 * Holds both ends of its connections, and speaks HTTP/1 over OpenSSL in the way that is named. */
// build: gcc -O2 -g $SRC -o $OUT -lssl -lcrypto
#include <assert.h>
#include <openssl/ssl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static const char GET[] = "GET /hush-hush HTTP/1.1\r\n\r\n", PUT[] = "PUT / HTTP/1.1\r\n\r\n";
static const char OK[] = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
static const char GONE[] = "HTTP/1.1 410 Gone\r\nContent-Length: 0\r\n\r\n";
static SSL_CTX *context;
static char buffer[1 << 16];

typedef struct {
    SSL *client, *server;
    int ends[2];
} Pair;

/* For a server with memory BIOs. */
static void carry_in(const Pair *pair)
{
    for (ssize_t size; (size = read(pair->ends[1], buffer, sizeof buffer)) > 0;)
        BIO_write(SSL_get_rbio(pair->server), buffer, (int)size);
}

static void carry_out(const Pair *pair)
{
    for (int size; (size = BIO_read(SSL_get_wbio(pair->server), buffer, sizeof buffer)) > 0;)
        assert(write(pair->ends[1], buffer, (size_t)size) == size);
}

static Pair open_pair(bool in_memory)
{
    Pair pair = {SSL_new(context), SSL_new(context), {0}};
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair.ends) == 0);
    SSL_set_fd(pair.client, pair.ends[0]);
    if (in_memory)
        SSL_set_bio(pair.server, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    else
        SSL_set_fd(pair.server, pair.ends[1]);
    SSL_set_connect_state(pair.client);
    SSL_set_accept_state(pair.server);
    return pair;
}

static Pair shake_hands(Pair pair)
{
    const bool in_memory = SSL_get_fd(pair.server) < 0;
    for (int done = 0; done < 2;) {
        done = SSL_do_handshake(pair.client) == 1;
        if (in_memory)
            carry_in(&pair);
        done += SSL_do_handshake(pair.server) == 1;
        if (in_memory)
            carry_out(&pair);
    }
    return pair;
}

static void close_pair(Pair pair)
{
    SSL_shutdown(pair.client);
    SSL_shutdown(pair.server);
    SSL_free(pair.client);
    SSL_free(pair.server);
    close(pair.ends[0]);
    close(pair.ends[1]);
}

static void put(SSL *session, const char *text)
{
    assert(SSL_write(session, text, (int)strlen(text)) == (int)strlen(text));
}

static void take(SSL *session, const char *text)
{
    size_t size = 0;
    assert(SSL_read_ex(session, buffer, strlen(text), &size) == 1 && size == strlen(text));
    assert(memcmp(buffer, text, size) == 0);
}

static void exchange(const Pair *pair)
{
    put(pair->client, GET);
    take(pair->server, GET);
    put(pair->server, OK);
    take(pair->client, OK);
}

/* Each session is at the address of the one before. */
static void reconnect(void)
{
    for (int i = 0; i < 10; i++) {
        const Pair pair = shake_hands(open_pair(false));
        exchange(&pair);
        close_pair(pair);
    }
}

static void peek(void)
{
    const Pair pair = shake_hands(open_pair(false));
    for (int i = 0; i < 10; i++) {
        assert(SSL_read(pair.server, buffer, 1) < 0);
        put(pair.client, GET);
        assert(SSL_peek(pair.server, buffer, sizeof buffer) == sizeof GET - 1);
        for (size_t at = 0; at < sizeof GET - 1; at++)
            assert(SSL_read(pair.server, buffer, 1) == 1);
        put(pair.server, OK);
        take(pair.client, OK);
    }
    close_pair(pair);
}

/* The body does not fit the socket, so its write is repeated. */
static void retry(void)
{
    static char body[4000000];
    const Pair pair = shake_hands(open_pair(false));
    put(pair.client, GET);
    take(pair.server, GET);
    put(pair.server, "HTTP/1.1 200 OK\r\nContent-Length: 4000000\r\n\r\n");
    int attempts = 0;
    for (bool is_written = false; !is_written; attempts++) {
        is_written = SSL_write(pair.server, body, sizeof body) == sizeof body;
        while (SSL_read(pair.client, buffer, sizeof buffer) > 0)
            continue;
    }
    assert(attempts > 2);
    exchange(&pair);
    close_pair(pair);
}

/* Each session's plaintext passes just after a socket call of the other connection. */
static void crossed(void)
{
    const Pair getting = shake_hands(open_pair(true)), putting = shake_hands(open_pair(true));
    for (int i = 0; i < 10; i++) {
        put(getting.client, GET);
        put(putting.client, PUT);
        carry_in(&getting);
        carry_in(&putting);
        take(getting.server, GET);
        take(putting.server, PUT);
        put(getting.server, OK);
        put(putting.server, GONE);
        carry_out(&getting);
        carry_out(&putting);
        take(getting.client, OK);
        take(putting.client, GONE);
    }
    printf("%d %d\n", getting.ends[1], putting.ends[1]);
}

static void early(void)
{
    SSL_CTX_set_max_early_data(context, 1024);
    const Pair first = shake_hands(open_pair(false)), pair = open_pair(false);
    exchange(&first);
    SSL_set_session(pair.client, SSL_get_session(first.client));
    size_t size = 0;
    assert(SSL_write_early_data(pair.client, PUT, sizeof PUT - 1, &size) == 1);
    assert(SSL_read_early_data(pair.server, buffer, sizeof buffer, &size) ==
           SSL_READ_EARLY_DATA_SUCCESS);
    assert(SSL_write_early_data(pair.server, GONE, sizeof GONE - 1, &size) == 1);
    assert(SSL_do_handshake(pair.client) == 1);
    take(pair.client, GONE);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"reconnect", reconnect},
                {"peek", peek},
                {"retry", retry},
                {"crossed", crossed},
                {"early", early}};
    assert(argc == 3 && (context = SSL_CTX_new(TLS_method())));
    assert(SSL_CTX_use_certificate_file(context, argv[2], SSL_FILETYPE_PEM) == 1);
    assert(SSL_CTX_use_PrivateKey_file(context, argv[2], SSL_FILETYPE_PEM) == 1);
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (strcmp(argv[1], ways[i].name) == 0)
            ways[i].run();
    return 0;
}

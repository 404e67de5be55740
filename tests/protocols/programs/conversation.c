/* Holds both ends of a TCP connection, and speaks HTTP/1 over it in the way that argv[1] names. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <assert.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define GET "GET /a?b HTTP/1.1\r\nHost: c\r\n\r\n"
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
enum { GET_BYTES = sizeof GET - 1, OK_BYTES = sizeof OK - 1, ROUNDS = 200 };

static int client, server;
static char buffer[1 << 20];

static void connect_ends(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    const int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    assert(bind(listener, (void *)&address, sizeof address) == 0 && listen(listener, 1) == 0);
    getsockname(listener, (void *)&address, &(socklen_t){sizeof address});
    client = socket(AF_INET, SOCK_STREAM, 0);
    assert(connect(client, (void *)&address, sizeof address) == 0);
    server = accept(listener, NULL, NULL);
    setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    close(listener);
}

static void put(int fd, const char *text)
{
    assert(write(fd, text, strlen(text)) == (ssize_t)strlen(text));
}

static void take(int fd, size_t size)
{
    static __thread char bytes[1 << 16];
    for (ssize_t got; size > 0; size -= got)
        assert((got = read(fd, bytes, size < sizeof bytes ? size : sizeof bytes)) > 0);
}

static void exchange(void)
{
    put(client, GET);
    take(server, GET_BYTES);
    put(server, OK);
    take(client, OK_BYTES);
}

/* Four exchanges. */
static void forms(void)
{
    struct iovec out[] = {{GET, 5}, {NULL, 0}, {GET + 5, GET_BYTES - 5}};
    struct iovec in[] = {{buffer, 7}, {buffer + 100, GET_BYTES - 7}};
    struct mmsghdr sent[] = {{{.msg_iov = out, .msg_iovlen = 1}},
                             {{.msg_iov = out + 1, .msg_iovlen = 2}}};
    struct mmsghdr received[] = {{{.msg_iov = in, .msg_iovlen = 1}},
                                 {{.msg_iov = in + 1, .msg_iovlen = 1}}};
    assert(writev(client, out, 3) == GET_BYTES && recv(server, buffer, 9, MSG_PEEK) == 9);
    assert(readv(server, in, 2) == GET_BYTES);
    assert(sendmsg(client, &(struct msghdr){.msg_iov = out, .msg_iovlen = 3}, 0) == GET_BYTES);
    assert(recvmsg(server, &(struct msghdr){.msg_iov = in, .msg_iovlen = 2}, 0) == GET_BYTES);
    assert(sendmmsg(client, sent, 2, 0) == 2 && recvmmsg(server, received, 2, MSG_WAITALL, 0) == 2);

    /* These bytes end where the memory does. */
    char *page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(page + 4096, 4096, PROT_NONE);
    char *last = memcpy(page + 4096 - GET_BYTES, GET, GET_BYTES);
    assert(send(client, last, GET_BYTES, 0) == GET_BYTES);
    assert(recv(server, last, 1000, 0) == GET_BYTES);

    const int file = memfd_create("body", 0);
    put(file, "ok");
    for (int i = 0; i < 4; i++) {
        assert(send(server, OK, OK_BYTES - 2, 0) > 0 &&
               sendfile(server, file, &(off_t){0}, 2) == 2);
        take(client, OK_BYTES - 2);
        assert(recv(client, NULL, 2, MSG_TRUNC) == 2);
    }
}

static void *take_all(void *size)
{
    take(server, (size_t)size);
    return NULL;
}

/* One call has 1,000 requests, a POST with a body of 64 MB, and 1,000 more. */
static void batch(void)
{
    enum { BODY_BYTES = 64 << 20 };
    char *bytes = calloc(1, BODY_BYTES + (1 << 20)), *end = bytes;
    for (int i = 0; i < 2000; i++) {
        if (i == 1000)
            end += sprintf(end, "POST / HTTP/1.1\r\nContent-Length: %d\r\n\r\n", BODY_BYTES) +
                   BODY_BYTES;
        end = stpcpy(end, GET);
    }
    pthread_t reader;
    pthread_create(&reader, NULL, take_all, (void *)(end - bytes));
    assert(write(client, bytes, end - bytes) == end - bytes);
    pthread_join(reader, NULL);
}

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

/* Each thread sends and receives whichever byte of the request is next. */
static void *take_turns(void *unused)
{
    static size_t next;
    for (int done = 0; !done; sched_yield()) {
        pthread_mutex_lock(&turn);
        if (!(done = next == ROUNDS * GET_BYTES)) {
            assert(write(client, &GET[next++ % GET_BYTES], 1) == 1);
            take(server, 1);
        }
        pthread_mutex_unlock(&turn);
    }
    return unused;
}

static void threads(void)
{
    pthread_t all[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&all[i], NULL, take_turns, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(all[i], NULL);
}

/* Three exchanges: the second is in a grandchild, on a copy of the descriptor. */
static void forks(void)
{
    exchange();
    if (fork() == 0) {
        if (fork() == 0) {
            const int copy = dup(server);
            close(server);
            server = copy;
            exchange();
        }
        wait(NULL);
        _exit(0);
    }
    wait(NULL);
    exchange();
}

/* Each reply ends with its connection, and the next connection has the same descriptors. */
static void reuse(void)
{
    for (int i = 0; i < 3; i++, connect_ends()) {
        put(client, "GET / HTTP/1.0\r\n\r\n");
        take(server, 18);
        put(server, "HTTP/1.0 200 OK\r\n\r\nok");
        close(server);
        while (read(client, buffer, sizeof buffer) > 0)
            continue;
        close(client);
    }
}

enum { BODY_BYTES = 8000 };
#define LONG_HEAD "HTTP/1.1 200 OK\r\nServer: s\r\ncontent-LENGTH: 8000\r\nVary: a\r\n\r\n"

static void ask_and_answer(const char *request, struct iovec *reply, int parts, size_t bytes)
{
    put(client, request);
    take(server, strlen(request));
    assert(writev(server, reply, parts) == (ssize_t)bytes);
    assert(recv(client, buffer + BODY_BYTES, bytes, MSG_WAITALL) == (ssize_t)bytes);
}

/* For each line of input: so many exchanges whose reply has a body, and one whose reply only seems
 * to have it. */
static void bodies(void)
{
    struct iovec reply[] = {{LONG_HEAD, strlen(LONG_HEAD)}, {buffer, BODY_BYTES}};
    struct iovec two_replies[] = {reply[0], reply[0], reply[1]};
    const size_t bytes = strlen(LONG_HEAD) + BODY_BYTES;
    for (int count; scanf("%d", &count) == 1; put(1, "done\n")) {
        while (count-- > 0)
            ask_and_answer(GET, reply, 2, bytes);
        ask_and_answer("HEAD /a?b HTTP/1.1\r\nHost: c\r\n\r\n" GET, two_replies, 3,
                       strlen(LONG_HEAD) + bytes);
    }
}

static void print_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    printf("%ld\n", now.tv_sec * 1000000000 + now.tv_nsec);
}

/* Prints times before and after three requests were sent, and then reads them one by one. */
static void late(void)
{
    print_time();
    put(client, GET GET GET);
    print_time();
    usleep(100000);
    for (volatile int i = 0; i < 3; i++)
        take(server, GET_BYTES);
}

static void unwrapped(void)
{
    put(client, GET);
    take(server, GET_BYTES);
    syscall(SYS_write, server, OK, strlen(OK));
    take(client, OK_BYTES);
    usleep(10000);
    exchange();
}

/* For each line of input, sends it as a query, a header and a body, and then wipes it. */
static void secrets(void)
{
    char line[64] = "";
    for (ssize_t size; (size = read(0, line, sizeof line - 1)) > 0; put(1, "done\n")) {
        struct iovec parts[] = {{"POST /path?", 11},
                                {line, size - 1},
                                {" HTTP/1.1\r\nCookie: ", 19},
                                {line, size - 1},
                                {"\r\nContent-Length: 32\r\n\r\n", 24},
                                {line, 32}};
        const ssize_t sent = writev(client, parts, 6);
        assert(recv(server, buffer, sent, MSG_WAITALL) == sent);
        explicit_bzero(buffer, sent);
        explicit_bzero(line, sizeof line);
        put(server, OK);
        take(client, OK_BYTES);
    }
}

/* Each exchange is in another image or process than the one before: this one, the program that it
 * executes, and that one's child, which is sent the descriptors. */
static void execs(void)
{
    char numbers[32];
    exchange();
    sprintf(numbers, "%d %d", client, server);
    execl("/proc/self/exe", "conversation", "passes", numbers, NULL);
    abort();
}

static void passes(void)
{
    int pair[2];
    struct {
        struct cmsghdr header;
        int ends[2];
    } rights = {{CMSG_LEN(sizeof rights.ends), SOL_SOCKET, SCM_RIGHTS}, {client, server}};
    struct msghdr message = {.msg_iov = &(struct iovec){buffer, 1},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof rights};
    exchange();
    assert(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) == 0);
    if (fork() == 0) {
        close(client);
        close(server);
        assert(recvmsg(pair[1], &message, 0) == 1);
        client = rights.ends[0];
        server = rights.ends[1];
        exchange();
        _exit(0);
    }
    assert(sendmsg(pair[0], &message, 0) == 1);
    wait(NULL);
}

/* As secrets(), beside a child that has given up its user, if it can, and prints its id. */
static void relative(void)
{
    exchange();
    if (fork() == 0) {
        assert(geteuid() != 0 || setuid(65534) == 0);
        dprintf(1, "%d\n", getpid());
        close(client);
        while (poll(&(struct pollfd){0, 0, 0}, 1, -1) != 1)
            continue;
        _exit(0);
    }
    secrets();
}

/* Each line of input has a count, and then bytes in hexadecimal, and a number of zeros to follow
 * them. The client sends that so many times. */
static void repeats(void)
{
    static char hex[256];
    for (int count, zeros; scanf("%d %255s %d", &count, hex, &zeros) == 3; put(1, "done\n")) {
        const size_t size = strlen(hex) / 2 + zeros;
        memset(buffer, 0, size);
        for (size_t i = 0; hex[2 * i]; i++)
            sscanf(hex + 2 * i, "%2hhx", (unsigned char *)buffer + i);
        for (; count > 0; count--) {
            assert(write(client, buffer, size) == (ssize_t)size);
            take(server, size);
        }
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"forms", forms},         {"batch", batch},     {"threads", threads},
                {"forks", forks},         {"reuse", reuse},     {"late", late},
                {"unwrapped", unwrapped}, {"secrets", secrets}, {"execs", execs},
                {"relative", relative},   {"repeats", repeats}, {"bodies", bodies}};
    if (argc == 3 && sscanf(argv[2], "%d %d", &client, &server) == 2)
        return passes(), 0;
    connect_ends();
    for (size_t i = 0; argc == 2 && i < sizeof ways / sizeof *ways; i++)
        if (strcmp(argv[1], ways[i].name) == 0)
            return ways[i].run(), 0;
    return 2;
}

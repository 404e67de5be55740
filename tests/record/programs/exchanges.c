// A client asks a server thread three times, with 30 bytes, and gets 20 back: in the case's way.
#include "cases.h"
#include <arpa/inet.h>
#include <netinet/udp.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

enum { ROUNDS = 3, ASKED = 30, ANSWERED = 20, SEGMENT = 10 };

static struct sockaddr_in server, client;
static int listener, type, first[2], second[2];
static char question[64], taken[64], answer[64];

NOINLINE void plain_ask(int fd)
{
    CHECK(send(fd, question, ASKED, 0) == ASKED);
}

NOINLINE void plain_take(int fd)
{
    for (ssize_t sum = 0, got; sum < ASKED; sum += got)
        CHECK((got = recvfrom(fd, taken, sizeof taken, 0, &client, &(socklen_t){sizeof client})) >
              0);
}

NOINLINE void plain_answer(int fd)
{
    CHECK(sendto(fd, answer, ANSWERED, 0, type == SOCK_DGRAM ? &client : NULL, sizeof client) ==
          ANSWERED);
}

static void (*ask)(int) = plain_ask, (*take)(int) = plain_take, (*reply)(int) = plain_answer;

NOINLINE void *serve(void *unused)
{
    const int fd = type == SOCK_DGRAM ? listener : accept(listener, NULL, NULL);
    for (int i = 0; i < ROUNDS; i++) {
        take(fd);
        reply(fd);
    }
    return unused;
}

// Returns the client's socket.
static int prepare(int chosen_type)
{
    type = chosen_type;
    server = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    listener = socket(AF_INET, type, 0);
    CHECK(bind(listener, &server, sizeof server) == 0 && pipe(first) == 0 && pipe(second) == 0);
    CHECK(getsockname(listener, &server, &(socklen_t){sizeof server}) == 0);
    CHECK(type == SOCK_DGRAM || listen(listener, 1) == 0);
    return socket(AF_INET, type, 0);
}

static int connected(int chosen_type)
{
    const int fd = prepare(chosen_type);
    CHECK(connect(fd, &server, sizeof server) == 0);
    return fd;
}

NOINLINE void converse(int fd)
{
    const pthread_t thread = start(serve, NULL);
    for (int i = 0; i < ROUNDS; i++) {
        char bytes[64];
        ask(fd);
        CHECK(recv(fd, bytes, sizeof bytes, 0) == ANSWERED);
    }
    finish(thread);
    struct sockaddr_in own;
    CHECK(getsockname(fd, &own, &(socklen_t){sizeof own}) == 0);
    FACT(client, ntohs(own.sin_port));
}

NOINLINE void take_by_sendfile(int fd)
{
    CHECK(sendfile(first[1], fd, NULL, ASKED) == ASKED && read(first[0], taken, ASKED) == ASKED);
}

CASE(sendfile_from_socket)
{
    take = take_by_sendfile;
    converse(connected(SOCK_STREAM));
}

NOINLINE void take_by_vmsplice(int fd)
{
    CHECK(splice(fd, NULL, second[1], NULL, ASKED, 0) == ASKED);
    CHECK(vmsplice(second[0], &(struct iovec){taken, ASKED}, 1, 0) == ASKED);
}

NOINLINE void answer_by_vmsplice(int fd)
{
    CHECK(vmsplice(first[1], &(struct iovec){answer, ANSWERED}, 1, 0) == ANSWERED);
    CHECK(splice(first[0], NULL, fd, NULL, ANSWERED, 0) == ANSWERED);
}

CASE(vmsplice_both_ways)
{
    take = take_by_vmsplice;
    reply = answer_by_vmsplice;
    converse(connected(SOCK_STREAM));
}

NOINLINE void answer_by_tee(int fd)
{
    CHECK(write(first[1], answer, ANSWERED) == ANSWERED);
    CHECK(tee(first[0], second[1], ANSWERED, 0) == ANSWERED);
    CHECK(read(first[0], taken, ANSWERED) == ANSWERED);
    CHECK(splice(second[0], NULL, fd, NULL, ANSWERED, 0) == ANSWERED);
}

CASE(tee_of_answer)
{
    reply = answer_by_tee;
    converse(connected(SOCK_STREAM));
}

NOINLINE void ask_by_fast_open(int fd)
{
    CHECK(sendto(fd, question, ASKED, MSG_FASTOPEN, &server, sizeof server) == ASKED);
    ask = plain_ask;
}

CASE(fast_open)
{
    ask = ask_by_fast_open;
    converse(prepare(SOCK_STREAM));
}

NOINLINE void ask_by_address(int fd)
{
    CHECK(sendto(fd, question, ASKED, 0, &server, sizeof server) == ASKED);
}

CASE(unconnected)
{
    ask = ask_by_address;
    converse(prepare(SOCK_DGRAM));
}

static int segmenting(void)
{
    const int fd = connected(SOCK_DGRAM);
    CHECK(setsockopt(fd, SOL_UDP, UDP_SEGMENT, &(int){SEGMENT}, sizeof(int)) == 0);
    return fd;
}

CASE(segments_by_option)
{
    converse(segmenting());
}

typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} Control;

// Half of the socket's own segment size.
NOINLINE void ask_by_control(int fd)
{
    Control control = {{CMSG_LEN(sizeof(uint16_t)), SOL_UDP, UDP_SEGMENT}};
    memcpy(CMSG_DATA(&control.header), &(uint16_t){SEGMENT / 2}, sizeof(uint16_t));
    struct mmsghdr message = {
        {NULL, 0, &(struct iovec){question, ASKED}, 1, &control, sizeof control}};
    CHECK(sendmmsg(fd, &message, 1, 0) == 1);
}

CASE(segments_by_control)
{
    ask = ask_by_control;
    converse(segmenting());
}

CASE(coalesced_unannounced)
{
    const int fd = segmenting();
    CHECK(setsockopt(listener, SOL_UDP, UDP_GRO, &(int){1}, sizeof(int)) == 0);
    converse(fd);
}

NOINLINE void take_with_control(int fd)
{
    Control control;
    struct msghdr message = {&client, sizeof client, &(struct iovec){taken, sizeof taken},
                             1,       &control,      sizeof control};
    CHECK(recvmsg(fd, &message, 0) == ASKED && control.header.cmsg_type == UDP_GRO);
}

CASE(coalesced)
{
    take = take_with_control;
    coalesced_unannounced();
}

CASE(copy_between_files)
{
    const int from = open(arguments[0], O_RDONLY), to = creat("copy", 0600);
    CHECK(copy_file_range(from, NULL, to, NULL, ASKED, 0) == ASKED);
}

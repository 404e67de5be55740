#include "preload/stall_mark.h"

#include "preload/environment.h"
#include "preload/kernel.h"
#include "preload/text.h"

static long name_mark(struct sockaddr_un *name)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (const char *letter = launch_info.address; *letter; letter++)
        hash = (hash ^ (uint8_t)*letter) * 0x100000001b3;
    name->sun_family = AF_UNIX;
    name->sun_path[0] = '\0';
    char *end = text_append(name->sun_path + 1, "heddle-stalled-");
    for (; hash; hash >>= 4)
        *end++ = "0123456789abcdef"[hash & 15];
    return end - (char *)name;
}

/* A datagram socket, bound or connected to the mark's name; or -1. */
static long open_mark(bool binds)
{
    struct sockaddr_un name;
    const long size = name_mark(&name);
    const long mark = KERNEL(socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC);
    if (mark < 0)
        return -1;
    if ((binds ? KERNEL(bind, mark, &name, size) : KERNEL(connect, mark, &name, size)) == 0)
        return mark;
    KERNEL(close, mark);
    return -1;
}

bool stall_mark_is_set(void)
{
    const long probe = open_mark(false);
    if (probe >= 0)
        KERNEL(close, probe);
    return probe >= 0;
}

void stall_mark_set(long connection)
{
    const int mark = (int)open_mark(true);
    if (mark < 0)
        return;
    struct iovec part = {"", 1};
    union {
        struct cmsghdr header;
        int words[CMSG_SPACE(sizeof mark) / sizeof mark];
    } control = {.words = {0}};
    control.header = (struct cmsghdr){CMSG_LEN(sizeof mark), SOL_SOCKET, SCM_RIGHTS};
    control.words[CMSG_LEN(0) / sizeof mark] = mark;
    const struct msghdr message = {.msg_iov = &part,
                                   .msg_iovlen = 1,
                                   .msg_control = &control,
                                   .msg_controllen = sizeof control};
    KERNEL(sendmsg, connection, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
    KERNEL(close, mark);
}

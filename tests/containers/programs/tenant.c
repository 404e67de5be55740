// build: gcc -O2 -g -pthread $SRC -o $OUT -ldl -luring -lseccomp
#include "../../record/programs/cases.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <liburing.h>
#include <linux/seccomp.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/un.h>

static void serve(void (*step)(void))
{
    dprintf(1, "ready\n");
    for (char word; read(0, &word, 1) == 1; dprintf(1, "done\n"))
        step();
}

static NOINLINE void private_step(void)
{
    probe_lock();
    KEEP_FRAME();
}

CASE(locking)
{
    serve(private_step);
}

static void forbid_arguments(void)
{
    scmp_filter_ctx rules = seccomp_init(SCMP_ACT_ALLOW);
    for (char **name = arguments + 2; *name; name++)
        CHECK(!seccomp_rule_add(rules, SCMP_ACT_KILL_PROCESS, seccomp_syscall_resolve_name(*name),
                                0));
    CHECK(seccomp_load(rules) == 0);
}

CASE(locking_after_forbidding)
{
    forbid_arguments();
    serve(private_step);
}

// Answers each PING on the socket that it is given, with nothing but read and write.
CASE(strictly)
{
    const int fd = atoi(arguments[2]);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    CHECK(write(1, "ready\n", 6) == 6);
    for (char call[64]; read(fd, call, sizeof call) > 0;)
        CHECK(write(fd, "+PONG\r\n", 7) == 7);
    syscall(SYS_exit, 0);
}

static void forbid_once(void)
{
    static int steps;
    if (steps++ == 0)
        forbid_arguments();
    private_step();
}

CASE(forbidding_at_first_step)
{
    serve(forbid_once);
}

static void use_plugin(void)
{
    void *plugin = dlopen(arguments[2], RTLD_NOW);
    CHECK(plugin);
    ((void (*)(void))dlsym(plugin, "plugin_step"))();
}

CASE(loading)
{
    serve(use_plugin);
}

// The kernel resumes a poll by restart_syscall.
CASE(polling)
{
    dprintf(1, "ready\n");
    CHECK(poll(&(struct pollfd){0, POLLIN}, 1, 1000000) == 1);
}

static void set_up_ring(void)
{
    static struct io_uring ring;
    CHECK(io_uring_queue_init(4, &ring, 0) == 0);
}

CASE(using_liburing)
{
    serve(set_up_ring);
}

CASE(using_io_uring_briefly)
{
    CHECK(close(syscall(SYS_io_uring_setup, 4, &(struct io_uring_params){0})) == 0);
}

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
}

static int bound(int type, int port)
{
    const struct sockaddr_in address = loopback(port);
    const int fd = socket(AF_INET, type, 0);
    CHECK(bind(fd, (void *)&address, sizeof address) == 0);
    return fd;
}

static void raise_loopback(void)
{
    struct ifreq device = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    CHECK(ioctl(socket(AF_INET, SOCK_DGRAM, 0), SIOCSIFFLAGS, &device) == 0);
}

static NOINLINE void send_first(int fd)
{
    CHECK(write(fd, "1", 1) == 1);
}

static NOINLINE void send_second(int fd)
{
    CHECK(write(fd, "2", 1) == 1);
}

static NOINLINE void take_first(int fd)
{
    char word;
    CHECK(read(fd, &word, 1) == 1 && word == '1');
}

static NOINLINE void take_second(int fd)
{
    char word;
    CHECK(read(fd, &word, 1) == 1 && word == '2');
}

// Two namespaces have the same addresses. The later connection is accepted and read first.
CASE(twins)
{
    const int type = strcmp(arguments[2], "tcp") == 0 ? SOCK_STREAM : SOCK_DGRAM;
    const struct sockaddr_in address = loopback(80);
    int servers[2], clients[2];
    for (int i = 0; i < 2; i++) {
        CHECK(unshare(CLONE_NEWNET) == 0);
        raise_loopback();
        servers[i] = bound(type, 80);
        CHECK(type == SOCK_DGRAM || listen(servers[i], 1) == 0);
        clients[i] = bound(type, 4000);
        CHECK(connect(clients[i], (void *)&address, sizeof address) == 0);
    }
    send_first(clients[0]);
    send_second(clients[1]);
    take_second(type == SOCK_STREAM ? accept(servers[1], NULL, NULL) : servers[1]);
    take_first(type == SOCK_STREAM ? accept(servers[0], NULL, NULL) : servers[0]);
}

CASE(unix_pair)
{
    const struct sockaddr_un address = {AF_UNIX, "\0tenant"};
    const int server = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(bind(server, (void *)&address, sizeof address) == 0 && listen(server, 1) == 0);
    CHECK(connect(client, (void *)&address, sizeof address) == 0);
    send_first(client);
    take_first(accept(server, NULL, NULL));
}

// Does one of everything that a trace has a record for. Each letter on its input is an order, and
// is answered with a line. remake.py states what these must leave in the trace.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <assert.h>
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t rush_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t door_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t *till_lock;

// A lock of its own, which shop.locks describes.
typedef struct {
    unsigned short name, is_held;
} Shelf;
const char *const shelf_names[] = {"bread", "milk"};

APART void shelf_acquire(Shelf *shelf)
{
    while (__atomic_exchange_n(&shelf->is_held, 1, __ATOMIC_ACQUIRE))
        ;
}

APART void shelf_release(Shelf *shelf)
{
    __atomic_store_n(&shelf->is_held, 0, __ATOMIC_RELEASE);
}

static inline __attribute__((always_inline)) void book(void)
{
    pthread_mutex_lock(&ledger_lock);
    pthread_mutex_unlock(&ledger_lock);
}

APART void *clerk(void *unused)
{
    pthread_setname_np(pthread_self(), "clerk");
    for (int i = 0; i < 3; i++)
        book();
    pthread_mutex_lock(till_lock);
    pthread_mutex_unlock(till_lock);
    return unused;
}

APART int quote(int price)
{
    return price + 1;
}

APART void send_datagram(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    char bytes[7] = "";
    const int fd = socket(AF_INET, SOCK_DGRAM, 0);
    assert(bind(fd, &address, size) == 0 && getsockname(fd, &address, &size) == 0);
    assert(sendto(fd, bytes, sizeof bytes, 0, &address, size) == sizeof bytes);
    assert(recvfrom(fd, bytes, sizeof bytes, 0, &address, &size) == sizeof bytes);
    close(fd);
}

APART void call_courier(const char *program)
{
    int ends[2];
    char parcel[16];
    assert(pipe(ends) == 0);
    if (fork() == 0) {
        dup2(ends[1], STDOUT_FILENO);
        execl(program, program, "courier", NULL);
        abort();
    }
    assert(read(ends[0], parcel, sizeof parcel) == 6 && wait(NULL) > 0);
}

static void say(int fd, const char *text)
{
    assert(write(fd, text, strlen(text)) == (ssize_t)strlen(text));
}

static int dial(const struct sockaddr_in *address)
{
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert(connect(fd, address, sizeof *address) == 0);
    return fd;
}

APART void *customer(void *address)
{
    char reply[64];
    int fd = dial(address);
    say(fd, "GET /milk HTTP/1.1\r\n\r\n");
    assert(read(fd, reply, sizeof reply) == 38);
    say(fd, "PUT /eggs HTTP/1.1\r\n\r\n");
    assert(read(fd, reply, sizeof reply) == 45);
    fd = dial(address);
    for (int i = 0; i < 2; i++) {
        say(fd, "?");
        assert(read(fd, reply, sizeof reply) == 3);
    }
    return NULL;
}

// Each request has waited 50 ms when it is read.
static void await_request(int fd, ssize_t size)
{
    char request[64];
    assert(poll(&(struct pollfd){fd, POLLIN}, 1, -1) == 1 && usleep(50000) == 0);
    assert(read(fd, request, sizeof request) == size);
}

APART void serve(void)
{
    static const char *const replies[] = {"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n",
                                          "HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n"};
    static Shelf milk = {1, 0};
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    pthread_t thread;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    assert(bind(listener, &address, size) == 0 && getsockname(listener, &address, &size) == 0);
    assert(listen(listener, 1) == 0 && pthread_create(&thread, NULL, customer, &address) == 0);
    int fd = accept(listener, NULL, NULL);
    for (int i = 0; i < 2; i++) {
        await_request(fd, 22);
        shelf_acquire(&milk);
        shelf_release(&milk);
        say(fd, replies[i]);
    }
    fd = accept(listener, NULL, NULL);
    for (int i = 0; i < 2; i++) {
        await_request(fd, 1);
        assert(syscall(SYS_write, fd, "raw", 3) == 3);
    }
    assert(pthread_join(thread, NULL) == 0);
}

APART void deliver(void)
{
    assert(write(STDOUT_FILENO, "parcel", 6) == 6);
}

APART void compute(void)
{
    for (const clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
        for (volatile int i = 0; i < 100000; i++)
            ;
}

APART void rush(void)
{
    for (int i = 0; i < 50000; i++) {
        pthread_mutex_lock(&rush_lock);
        pthread_mutex_unlock(&rush_lock);
    }
}

APART void trade(const char *program, void *plugin)
{
    pthread_t thread;
    till_lock = calloc(1, sizeof *till_lock);
    assert(pthread_create(&thread, NULL, clerk, NULL) == 0 && pthread_join(thread, NULL) == 0);
    for (int i = 0; i < 4; i++)
        quote(i);
    send_datagram();
    call_courier(program);
    ((int (*)(int))dlsym(plugin, "haggle"))(10);
    compute();
    serve();
}

int main(int argc, char **argv)
{
    void *plugin = NULL;
    if (argc > 1)
        deliver();
    for (int order; argc == 1 && (order = getchar()) != EOF; puts("done"), fflush(stdout)) {
        if (order == 't')
            trade(argv[0], plugin = dlopen("./libplugin.so", RTLD_NOW));
        else if (order == 'l')
            pthread_mutex_lock(&door_lock);
        else if (order == 'u')
            pthread_mutex_unlock(&door_lock), dlclose(plugin);
        else if (order == 'r')
            rush();
    }
    return 0;
}

// Does one of everything that a trace has a record for. Each letter on its input is an order, and
// is answered with a line. remake.py states what these must leave in the trace.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t rush_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t *till_lock;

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
}

int main(int argc, char **argv)
{
    void *plugin = NULL;
    if (argc > 1)
        deliver();
    for (int order; argc == 1 && (order = getchar()) != EOF; puts("done"), fflush(stdout)) {
        if (order == 't')
            trade(argv[0], plugin = dlopen("./libplugin.so", RTLD_NOW));
        else if (order == 'u')
            dlclose(plugin);
        else if (order == 'r')
            rush();
    }
    return 0;
}

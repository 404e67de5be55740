/* usage: contexts CASE
 *
 * Makes socket calls while its frames hold known objects. A send's size says which object. */
#include <arpa/inet.h>
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <ucontext.h>
#include <unistd.h>

enum { OBJECTS = 3, ROUNDS = 4, ECHOES = 600, MANY_OBJECTS = 80000, STACK_BYTES = 64 << 10 };

static int pair[2];
static char bytes[64];
static void *volatile objects[OBJECTS];

/* The same registers are live in every round, so only what `hold_` functions hold differs. */
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")
#define FRAME __attribute__((noipa)) static void

static volatile size_t size;

FRAME send_sized(void)
{
    const ssize_t sent = send(pair[0], bytes, size, 0);
    assert(sent > 0);
}

/* Its callers' registers are now only where it has saved them. */
FRAME send_with_cleared_registers(void)
{
    __asm__ volatile("xor %%ebx, %%ebx; xor %%r12d, %%r12d; xor %%r13d, %%r13d\n"
                     "xor %%r14d, %%r14d; xor %%r15d, %%r15d" ::
                         : "rbx", "r12", "r13", "r14", "r15");
    send_sized();
    KEEP(0);
}

FRAME hold(const void *object, void (*inner)(void))
{
    register const void *held __asm__("r13") = object;
    KEEP(held);
    inner();
    KEEP(held);
}

FRAME drain(void)
{
    const ssize_t got = recv(pair[1], bytes, sizeof bytes, 0);
    assert(got > 0);
}

static void hold_each(void (*inner)(void))
{
    for (volatile int i = 0; i < OBJECTS * ROUNDS; i++) {
        size = 1 + (size_t)i % OBJECTS;
        hold(objects[i % OBJECTS], inner);
        drain();
    }
}

static ucontext_t scheduler, coroutines[OBJECTS];

static void run_coroutine(int index)
{
    for (;;) {
        size = 1 + (size_t)index;
        send_sized();
        swapcontext(&coroutines[index], &scheduler);
    }
}

static void run_coroutines(void)
{
    for (int i = 0; i < OBJECTS; i++) {
        getcontext(&coroutines[i]);
        coroutines[i].uc_stack = (stack_t){.ss_sp = malloc(STACK_BYTES), .ss_size = STACK_BYTES};
        makecontext(&coroutines[i], (void (*)(void))run_coroutine, 1, i);
    }
    for (volatile int i = 0; i < OBJECTS * ROUNDS; i++) {
        swapcontext(&scheduler, &coroutines[i % OBJECTS]);
        drain();
    }
}

/* The first object comes back now and then, among more than the collector remembers. */
static void hold_many(void)
{
    char *many = malloc(MANY_OBJECTS);
    for (volatile int i = 0; i < MANY_OBJECTS; i++) {
        size = i % 1000 ? 2 : 1;
        hold(i % 1000 ? many + i : objects[0], send_sized);
        drain();
    }
}

/* Answers a child's requests by itself, and from half way on asks a backend too. */
static void serve(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    socklen_t length = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void *)&address, length) || listen(listener, 1) ||
        getsockname(listener, (void *)&address, &length))
        abort();
    if (fork() == 0) {
        const int client = socket(AF_INET, SOCK_STREAM, 0);
        int failed = connect(client, (void *)&address, length);
        for (int i = 0; i < ECHOES && !failed; i++)
            failed = send(client, bytes, 1, 0) != 1 || recv(client, bytes, 1, 0) != 1;
        _exit(failed);
    }
    const int connection = accept(listener, NULL, NULL);
    size = 1;
    for (int i = 0; read(connection, bytes, 1) == 1; i++) {
        if (i >= ECHOES / 2) {
            send_sized();
            drain();
        }
        if (write(connection, bytes, 1) != 1)
            abort();
    }
}

int main(int count, char **arguments)
{
    const char *name = count == 2 ? arguments[1] : "";
    char on_stack[OBJECTS];
    const void *const useless[OBJECTS] = {"a constant", on_stack, (void *)0x123456789ab0};
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair) != 0)
        return 1;
    for (volatile int i = 0; i < OBJECTS; i++) {
        objects[i] = strcmp(name, "useless") == 0 ? (void *)useless[i] : malloc(32);
        printf("fact object%d %lu\n", i, (unsigned long)(uintptr_t)objects[i]);
    }
    fflush(stdout);
    if (strcmp(name, "coroutines") == 0)
        run_coroutines();
    else if (strcmp(name, "many") == 0)
        hold_many();
    else if (strcmp(name, "serve") == 0)
        serve();
    else
        hold_each(strcmp(name, "live") == 0 ? send_sized : send_with_cleared_registers);
    return 0;
}

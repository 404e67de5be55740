// Locks below frames of varying size and alignment, and below a call that ends its function.
// A recording must show 8 stacks of probe_lock, with_alloca, realigned, with_vla (1 to 8 times),
// main, and one of probe_lock, finish, ends_in_call, main.
// probe_lock: 9
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noipa))
#define CHECK(x)                                               \
    do {                                                       \
        if (!(x)) {                                            \
            dprintf(1, "line %d: %s: FAILED\n", __LINE__, #x); \
            _exit(1);                                          \
        }                                                      \
    } while (0)

static pthread_mutex_t probe_mutex = PTHREAD_MUTEX_INITIALIZER;
static int probe_count;

NOINLINE void probe_lock(void)
{
    CHECK(pthread_mutex_lock(&probe_mutex) == 0);
    probe_count++;
    CHECK(pthread_mutex_unlock(&probe_mutex) == 0);
}

NOINLINE void fill(volatile char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = 0x5a;
}

NOINLINE void with_alloca(size_t size)
{
    volatile char *bytes = alloca(size);
    fill(bytes, size);
    probe_lock();
    CHECK(bytes[size - 1] == 0x5a);
}

// Over-alignment, a variable size and an argument on the stack together make GCC describe
// this frame with a DWARF expression.
__attribute__((force_align_arg_pointer)) NOINLINE void
realigned(size_t size, long a, long b, long c, long d, long e, long on_stack)
{
    _Alignas(128) volatile char aligned[128];
    volatile char variable[size];
    fill(aligned, sizeof aligned);
    fill(variable, size);
    with_alloca(size * 3);
    CHECK(aligned[0] == 0x5a && variable[0] == 0x5a && a + b + c + d + e + on_stack == 21);
}

NOINLINE void with_vla(int depth, size_t size)
{
    volatile char bytes[size];
    fill(bytes, size);
    if (depth > 1)
        with_vla(depth - 1, size + 37);
    else
        realigned(size, 1, 2, 3, 4, 5, 6);
    CHECK(bytes[0] == 0x5a);
}

__attribute__((noreturn)) NOINLINE void finish(void)
{
    probe_lock();
    CHECK(probe_count == 9);
    puts("realigned-vla-frames ok");
    exit(0);
}

NOINLINE void ends_in_call(void)
{
    finish();
}

int main(void)
{
    alarm(60);
    for (int depth = 1; depth <= 8; depth++)
        with_vla(depth, 211 * depth);
    ends_in_call();
    return 1;
}

/* Functions that the compiler or the loader makes several of. */
#include <stdio.h>
#include <stdlib.h>

#define WORK(n) printf("%d\n", n), printf("%d\n", n + 1), printf("%d\n", n * 3), printf("%x\n", n)

/* GCC splits off what follows the test, as split.part.0. */
void split(int n)
{
    if (__builtin_expect(n < 100, 1))
        return;
    WORK(n), WORK(n + 5), WORK(n + 9), WORK(n + 13), WORK(n + 20);
}

__attribute__((noinline)) void chilly(int n)
{
    if (n == 42)
        abort();
    WORK(n);
}

__attribute__((noinline)) void original(void)
{
    puts("original");
}
void alias(void) __attribute__((alias("original")));

static void fast(void)
{
    puts("fast");
}

static void slow(void)
{
    puts("slow");
}

static volatile int hurry;

static void (*resolve(void))(void)
{
    return hurry ? fast : slow;
}
void chosen(void) __attribute__((ifunc("resolve")));

/* A table among the code, as hand-written assembly has them. */
__asm__(".pushsection .text\ntable: .quad 1, 2\n.size table, 16\n.popsection");

int main(int argc, char **argv)
{
    (void)argv;
    split(argc);
    split(argc + 1);
    chilly(argc);
    alias();
    chosen();
    return 0;
}

/* Spends time at the instructions that are hardest to unwind from. Usage: anywhere PLUGIN PLUGIN */
// build: gcc -O2 -g -fno-builtin -D_GNU_SOURCE $SRC -o $OUT
#include "busy.h"

#include <alloca.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

/* The first is all prologue and epilogue. The second keeps rbp in the red zone, where no copy of
 * the stack reaches. The third has no unwind data. */
void pops(void), hides(void), bare(void);
__asm__(".text\n.type pops, @function\npops: .cfi_startproc\n"
        "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16\n"
        "push %rbx; .cfi_def_cfa_offset 24; .cfi_offset rbx, -24\n"
        "xor %ebp, %ebp; pause\n"
        "pop %rbx; .cfi_def_cfa_offset 16; pause\n"
        "pop %rbp; .cfi_def_cfa_offset 8; pause\n"
        "ret; .cfi_endproc; .size pops, . - pops\n"
        ".type hides, @function\nhides: .cfi_startproc\n"
        "mov %rbp, -8(%rsp); .cfi_offset rbp, -16\n"
        "mov (%rbp), %rbp; pause\n"
        "mov -8(%rsp), %rbp; .cfi_restore rbp\n"
        "ret; .cfi_endproc; .size hides, . - hides\n"
        ".type bare, @function\nbare: push %rax; pause; pop %rax; ret; .size bare, . - bare\n");

/* Its frame is found through rbp. */
static FRAME void through_rbp(void (*function)(void), int bytes)
{
    volatile char *room = alloca(bytes);
    FOR_US(20000, function())
    room[0] = 0;
}

static FRAME void through_plt(void)
{
    static volatile int sink;
    FOR_US(30000, sink = abs(turn))
}

static FRAME void in_vdso(void)
{
    struct timespec time;
    FOR_US(20000, clock_gettime(CLOCK_MONOTONIC_COARSE, &time))
}

static FRAME void handler(int number)
{
    burn(20000);
    NO_TAIL_CALL();
}

static FRAME void signalled(void)
{
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    NO_TAIL_CALL();
}

static FRAME void descend(int kibibytes)
{
    volatile char frame[1000];
    kibibytes ? descend(kibibytes - 1) : burn(20000);
    frame[0] = 0;
}

static FRAME void shallow(void)
{
    descend(40);
    NO_TAIL_CALL();
}

/* The loader puts each where the last one was. */
static FRAME void *run_plugin(const char *path, const char *name)
{
    void *plugin = dlopen(path, RTLD_NOW);
    void (*work)(void) = dlsym(plugin, name);
    Dl_info found;
    dladdr(work, &found);
    work();
    dlclose(plugin);
    return found.dli_fbase;
}

static FRAME void *first_host(const char *path)
{
    void *volatile base = run_plugin(path, "first_work");
    return base;
}

static FRAME void *second_host(const char *path)
{
    void *volatile base = run_plugin(path, "second_work");
    return base;
}

int main(int argc, char **argv)
{
    through_rbp(pops, argc);
    through_rbp(hides, argc);
    through_rbp(bare, argc);
    through_plt();
    in_vdso();
    signalled();
    shallow();
    descend(100);
    int shared = 0;
    for (int i = 0; i < 5; i++)
        shared += first_host(argv[1]) == second_host(argv[2]);
    puts(shared ? "one address" : "two addresses");
}

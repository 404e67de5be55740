// Threads call functions that begin with every kind of awkward instruction, and check each result.
// usage: first-instructions THREADS ROUNDS [storm]
// In a storm, a timer's handler also checks that it never interrupts code that is in no module.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#define CHECK(x) ((x) ? (void)0 : (dprintf(1, "line %d: %s: FAILED\n", __LINE__, #x), _exit(1)))

/* Each is given (5, plus_two, 0, 0) and returns 7. */
#define FUNCTIONS                                                                               \
    F(endbr, "endbr64; lea 2(%rdi), %rax; ret")                                                 \
    F(push, "push %rdi; pop %rax; add $2, %rax; ret")                                           \
    F(move, "mov %edi, %eax; add $2, %rax; ret")                                                \
    F(flags, "sub $6, %rdi; mov $0, %eax; setc %al; sets %dl; add %dl, %al; add $5, %eax; ret") \
    F(plain, "lea 2(%rdi), %rax; ret")                                                          \
    F(load, "mov two(%rip), %rax; add %rdi, %rax; add %rcx, %rax; ret")                         \
    F(address, "lea two(%rip), %r8; mov (%r8), %rax; add %rdi, %rax; add %rdx, %rax; ret")      \
    F(compare, "cmpq $2, two(%rip); mov $0, %eax; jne 1f; lea 2(%rdi), %rax; 1: ret")           \
    F(vector, "movq two(%rip), %xmm9; movq %xmm9, %rax; add %rdi, %rax; ret")                   \
    F(atomic, "lock incq bumps(%rip); lea 2(%rdi), %rax; ret")                                  \
    F(jump, "jmp plus_two")                                                                     \
    F(jump_register, "jmp *%rsi")                                                               \
    F(jump_memory, "jmp *pointer(%rip)")                                                        \
    F(branch, "jrcxz 1f; ud2; 1: jmp plus_two")                                                 \
    F(call, "call plus_two; ret")                                                               \
    F(call_register, "call *%rsi; ret")                                                         \
    F(call_memory, "call *pointer(%rip); ret")                                                  \
    F(loop, "1: inc %rcx; cmp $2, %rcx; jne 1b; lea (%rdi, %rcx), %rax; ret")                   \
    F(loop_jump, "1: cmp $7, %rdi; je 2f; inc %rdi; jmp 1b; 2: mov %rdi, %rax; ret")            \
    F(recursion, "1: cmp $7, %rdi; je 2f; mov $7, %edi; call 1b; 2: mov %rdi, %rax; ret")       \
    F(repeat, "rep stosb; lea 2(%rdi), %rax; ret")

#define F(name, code)                                                                       \
    __asm__(".text; .globl first_" #name "; .type first_" #name ", @function; first_" #name \
            ":" code "; .size first_" #name ", . - first_" #name);                          \
    long first_##name(long, long (*)(long), long, long);
FUNCTIONS
#undef F

long two = 2, bumps;

long plus_two(long value)
{
    return value + 2;
}

long (*pointer)(long) = plus_two;
static long rounds;
static _Atomic long ticks;

static void tick(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    void *pc = (void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    struct dl_find_object found;
    CHECK(_dl_find_object(pc, &found) == 0);
    const ElfW(Ehdr) *vdso = (void *)getauxval(AT_SYSINFO_EHDR);
    CHECK(found.dlfo_map_start != vdso || pc < (void *)vdso + vdso->e_shoff);
    ticks++;
}

static void *work(void *unused)
{
    for (long i = 0; i < rounds; i++) {
#define F(name, code) CHECK(first_##name(5, plus_two, 0, 0) == 7);
        FUNCTIONS
    }
    return unused;
}

int main(int argc, char **argv)
{
    const int count = atoi(argv[1]);
    rounds = atol(argv[2]);
    if (argc > 3) {
        sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = tick, .sa_flags = SA_SIGINFO}, NULL);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    }
    pthread_t threads[count];
    for (int i = 1; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
    work(NULL);
    for (int i = 1; i < count; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    CHECK(bumps == count * rounds && (argc == 3 || ticks > 0));
    puts("ok");
    return 0;
}

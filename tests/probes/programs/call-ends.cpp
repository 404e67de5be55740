// usage: call-ends CASE
// Each case leaves the functions named w_* in one way. w_mark() shows when the program got there.
// build: g++ -O2 -g -pthread $SRC -o $OUT
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define FUNCTION extern "C" __attribute__((noipa))
#define NOT_A_TAIL_CALL __asm__ volatile("")

static volatile long total;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

// clang-format off
FUNCTION void w_mark() { total += 1; }
FUNCTION void unwatched() { total += 2; }
FUNCTION void lock_once() { pthread_mutex_lock(&mutex); pthread_mutex_unlock(&mutex); total += 3; }
FUNCTION void lock_deeper() { lock_once(); NOT_A_TAIL_CALL; }

FUNCTION void w_recurse(int n) { total += n; if (n) w_recurse(n - 1); w_mark(); NOT_A_TAIL_CALL; }
static void recursion() { w_recurse(3); }

FUNCTION void w_last() { total += 4; w_mark(); total += 4; }
FUNCTION void w_middle() { total += 5; w_last(); }
FUNCTION void w_first(void (*next)()) { total += 6; next(); }
static void tail_chain() { w_first(w_middle); }

FUNCTION void w_jumps_out() { total += 7; unwatched(); }
static void tail_to_unwatched() { w_jumps_out(); lock_deeper(); w_mark(); }
static void (*volatile handlers[])() = {w_jumps_out, w_mark, w_jumps_out, w_jumps_out, w_mark};
FUNCTION void dispatch(int count) { for (int i = 0; i < count; i++) handlers[i](); NOT_A_TAIL_CALL; }
static void one_call_site() { dispatch(5); }

FUNCTION ssize_t w_jumps_to_libc(int fd) { total += 8; return write(fd, "x", 1); }
static void tail_to_libc() { int ends[2]; if (pipe(ends) || w_jumps_to_libc(ends[1]) != 1) abort(); }

FUNCTION void w_throws() { total += 9; throw 1; }
FUNCTION void w_passes() { total += 10; w_throws(); total += 10; }
FUNCTION void w_catches() { total += 11; try { w_passes(); } catch (int) { w_mark(); } total += 11; }

static sigjmp_buf target;
FUNCTION void w_jumps_back() { total += 12; siglongjmp(target, 1); }
FUNCTION void w_sets_jump() { if (!sigsetjmp(target, 1)) w_jumps_back(); total += 13; }

FUNCTION void w_handler(int) { total += 14; w_mark(); total += 14; }
FUNCTION void w_leaving_handler(int) { total += 15; w_jumps_back(); total += 15; }
FUNCTION void w_raises(int number) { total += 16; raise(number); total += 16; }
FUNCTION void *w_exits(void *) { total += 17; pthread_exit(nullptr); }
FUNCTION void *w_runs(void *) { total += 18; return nullptr; }
FUNCTION pid_t w_forks() { total += 21; pid_t child = fork(); w_mark(); total += 21; return child; }
// clang-format on

static void signals()
{
    // It lies above the frames that the handler interrupts.
    char alternate[1 << 16];
    const stack_t stack = {alternate, 0, sizeof alternate};
    sigaltstack(&stack, nullptr);
    struct sigaction action = {};
    action.sa_flags = SA_ONSTACK;
    action.sa_handler = w_handler;
    sigaction(SIGUSR1, &action, nullptr);
    action.sa_handler = w_leaving_handler;
    sigaction(SIGUSR2, &action, nullptr);
    w_raises(SIGUSR1);
    if (!sigsetjmp(target, 1))
        w_raises(SIGUSR2);
    w_mark();
    NOT_A_TAIL_CALL;
}

static void in_thread(void *(*routine)(void *))
{
    pthread_t thread;
    pthread_create(&thread, nullptr, routine, nullptr);
    pthread_join(thread, nullptr);
}

static void threads()
{
    in_thread(w_runs);
    in_thread(w_exits);
}

static void forking()
{
    if (w_forks() == 0)
        _exit(0);
    wait(nullptr);
}

static ucontext_t scheduler, contexts[2];

FUNCTION void w_yields(int which)
{
    swapcontext(&contexts[which], &scheduler);
    total += 19;
}

FUNCTION void yield_often(int which, int times)
{
    while (times-- > 0)
        w_yields(which);
    NOT_A_TAIL_CALL;
}

static void make_coroutine(int which, char *stack, size_t size, int yields)
{
    getcontext(&contexts[which]);
    contexts[which].uc_stack = {stack, 0, size};
    contexts[which].uc_link = &scheduler;
    makecontext(&contexts[which], (void (*)())yield_often, 2, which, yields);
}

FUNCTION void w_resumes(int which)
{
    swapcontext(&scheduler, &contexts[which]);
    total += 20;
}

alignas(16) static char static_stack[1 << 16];

static void coroutines()
{
    char local_stack[1 << 16];
    make_coroutine(0, local_stack, sizeof local_stack, 1);
    make_coroutine(1, static_stack, sizeof static_stack, 1);
    for (int turn = 0; turn < 4; turn++)
        w_resumes(turn % 2);
    NOT_A_TAIL_CALL;
}

// The first w_yields ends in another thread, and the second begins there at the same address.
static void migration()
{
    make_coroutine(0, static_stack, sizeof static_stack, 2);
    w_resumes(0);
    in_thread([](void *) -> void * { return w_resumes(0), nullptr; });
    w_resumes(0);
}

// Calls `function` on the stack that ends at `top`. Its unwind data leads back to the caller.
extern "C" void call_on_stack(void (*function)(), char *top);
__asm__(".text\n"
        "call_on_stack: .cfi_startproc\n"
        "push %rbp; .cfi_adjust_cfa_offset 8; .cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
        "mov %rsi, %rsp\n"
        "call *%rdi\n"
        "leave; .cfi_def_cfa %rsp, 8\n"
        "ret\n"
        ".cfi_endproc");

static void *suspended[5], *resumer[5];

FUNCTION void switch_to(void **buffer)
{
    __builtin_longjmp(buffer, 1);
}

FUNCTION void w_suspends()
{
    if (!__builtin_setjmp(suspended))
        switch_to(resumer);
    total += 22;
}

static void linked_coroutine()
{
    static volatile int turns;
    __builtin_setjmp(resumer);
    if (++turns == 1)
        call_on_stack([] { w_suspends(), switch_to(resumer); }, static_stack + sizeof static_stack);
    w_mark();
    if (turns == 2)
        switch_to(suspended);
}

int main(int, char **argv)
{
    static const struct {
        const char *name;
        void (*run)();
    } cases[] = {{"recursion", recursion},
                 {"tail-chain", tail_chain},
                 {"tail-to-unwatched", tail_to_unwatched},
                 {"one-call-site", one_call_site},
                 {"tail-to-libc", tail_to_libc},
                 {"exception", w_catches},
                 {"longjmp", w_sets_jump},
                 {"signals", signals},
                 {"threads", threads},
                 {"fork", forking},
                 {"coroutines", coroutines},
                 {"linked-coroutine", linked_coroutine},
                 {"migration", migration}};
    for (const auto &known : cases)
        if (strcmp(argv[1], known.name) == 0)
            known.run();
    lock_once();
}

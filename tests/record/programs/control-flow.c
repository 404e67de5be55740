// Ways to leave a frame, switch stacks, end a thread or a process, and be stopped or confined.
#include "cases.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <ucontext.h>

enum { STACK_BYTES = 64 << 10, PAGE = 4096 };
static sigjmp_buf escape;
static volatile pid_t waiter;
static volatile int rounds;
static int pair[2];
static sem_t counter;

NOINLINE void jump_out(int number)
{
    (void)number;
    probe_lock();
    siglongjmp(escape, 1);
}

static void *interrupt_receive(void *unused)
{
    await_syscall(&waiter, SYS_recvfrom, pair[0]);
    tgkill(getpid(), waiter, SIGUSR1);
    return unused;
}

CASE(jump_out_of_a_blocked_call)
{
    char byte;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    signal(SIGUSR1, jump_out);
    waiter = gettid();
    pthread_t thread = start(interrupt_receive, NULL);
    if (!sigsetjmp(escape, 1))
        CHECK(recv(pair[0], &byte, 1, 0) == 99);
    finish(thread);
    CHECK(send(pair[1], "x", 1, 0) == 1 && recv(pair[0], &byte, 1, 0) == 1);
}

CASE(jump_out_of_busy_wrappers)
{
    int posts;
    signal(SIGALRM, jump_out);
    for (volatile int i = 0; i < 100; i++) {
        if (!sigsetjmp(escape, 1)) {
            setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1 + i % 10}, NULL);
            for (int post = 0; post < 200; post++)
                sem_post(&counter);
            for (;;)
                pause();
        }
    }
    sem_getvalue(&counter, &posts);
    FACT(posts, posts);
}

static sem_t handlers_counter;
static volatile sig_atomic_t bursts;

/* More than a ring holds, so the slots of an interrupted append are used again. */
static void post_a_burst(int number)
{
    (void)number;
    for (int post = 0; post < (bursts % 16 ? 3 : 17000); post++)
        sem_post(&handlers_counter);
    bursts++;
}

CASE(handlers_return_into_busy_wrappers)
{
    int posts, handlers_posts;
    sem_post(&counter);
    signal(SIGALRM, post_a_burst);
    for (int i = 0; i < 64; i++) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20 + i % 10}, NULL);
        for (int post = 0; post < 1000; post++)
            sem_post(&counter);
        while (bursts == i)
            continue;
    }
    sem_getvalue(&counter, &posts);
    sem_getvalue(&handlers_counter, &handlers_posts);
    FACT(posts, posts);
    FACT(handlers_posts, handlers_posts);
}

CASE(slower_than_the_collector)
{
    for (int i = 0; i < 350; i++) {
        for (int post = 0; post < 3; post++)
            sem_post(&counter);
        usleep(4000);
    }
}

NOINLINE void below_a_guard_page(void)
{
    probe_lock();
    __asm__ volatile("");
}

CASE(guard_page_among_locals)
{
    _Alignas(PAGE) char guard[PAGE];
    probe_lock();
    CHECK(mprotect(guard, PAGE, PROT_NONE) == 0);
    below_a_guard_page();
    CHECK(mprotect(guard, PAGE, PROT_READ | PROT_WRITE) == 0);
}

static void *post_until_cancelled(void *unused)
{
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (rounds = 0; rounds < 300; rounds++)
        sem_post(&counter);
    for (;;)
        pause();
    return unused;
}

CASE(cancel_asynchronously)
{
    int posts;
    for (int i = 0; i < 10; i++) {
        rounds = 0;
        pthread_t thread = start(post_until_cancelled, NULL);
        while (!rounds)
            sched_yield();
        CHECK(pthread_cancel(thread) == 0 && finish(thread) == PTHREAD_CANCELED);
        probe_lock();
    }
    sem_getvalue(&counter, &posts);
    FACT(posts, posts);
}

static char *fenced_stack(void)
{
    char *pages =
        mmap(NULL, STACK_BYTES + 16 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(pages + PAGE, STACK_BYTES, PROT_READ | PROT_WRITE) == 0);
    return pages + PAGE;
}

static ucontext_t coroutine_context, resumer;

NOINLINE void coroutine(void)
{
    for (;;) {
        probe_lock();
        swapcontext(&coroutine_context, &resumer);
    }
}

static void *resume(void *unused)
{
    swapcontext(&resumer, &coroutine_context);
    return unused;
}

CASE(coroutine_moves_between_threads)
{
    getcontext(&coroutine_context);
    coroutine_context.uc_stack = (stack_t){.ss_sp = fenced_stack(), .ss_size = STACK_BYTES};
    makecontext(&coroutine_context, coroutine, 0);
    resume(NULL);
    finish(start(resume, NULL));
    resume(NULL);
    probe_lock();
}

NOINLINE void last_coroutine(void)
{
    CHECK(atexit(probe_lock) == 0);
}

// Without a context to go on with, libc exits from the base of the coroutine's stack.
CASE(coroutine_returns)
{
    getcontext(&coroutine_context);
    coroutine_context.uc_stack = (stack_t){.ss_sp = fenced_stack(), .ss_size = STACK_BYTES};
    makecontext(&coroutine_context, last_coroutine, 0);
    setcontext(&coroutine_context);
}

// The first says that its frame is 8 KiB. The second has no unwind data. The third
// addresses its frame through r12, which libunwind follows and the shim does not.
__asm__(".text\n"
        ".type on_stack, @function; on_stack: .cfi_startproc\n"
        "push %rbx; mov %rsp, %rbx; mov %rsi, %rsp; .cfi_def_cfa_offset 8192\n"
        "call *%rdi; mov %rbx, %rsp; pop %rbx; ret\n"
        ".cfi_endproc; .size on_stack, . - on_stack\n"
        ".type undescribed, @function; undescribed:\n"
        "push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret\n"
        ".size undescribed, . - undescribed\n"
        ".type through_r12, @function; through_r12: .cfi_startproc\n"
        "push %r12; .cfi_def_cfa_offset 16; .cfi_offset %r12, -16\n"
        "mov %rsp, %r12; .cfi_def_cfa_register %r12\n"
        "call *%rdi; pop %r12; ret\n"
        ".cfi_endproc; .size through_r12, . - through_r12\n");
void on_stack(void (*)(void), void *top), undescribed(void (*)(void)), through_r12(void (*)(void));

CASE(wrong_unwind_data)
{
    char *top = fenced_stack() + STACK_BYTES;
    on_stack(probe_lock, top);
    on_stack(probe_lock, top);
    KEEP_FRAME();
}

CASE(no_unwind_data)
{
    undescribed(probe_lock);
    KEEP_FRAME();
}

CASE(frame_in_an_odd_register)
{
    through_r12(probe_lock);
    KEEP_FRAME();
}

NOINLINE void descend(int depth)
{
    depth > 1 ? descend(depth - 1) : probe_lock();
    KEEP_FRAME();
}

CASE(deep)
{
    descend(1000);
    descend(1100);
    KEEP_FRAME();
}

static void *outlive(void *first)
{
    finish((pthread_t)first);
    return probing_thread(NULL);
}

CASE(main_thread_exits_first)
{
    start(outlive, (void *)pthread_self());
    pthread_exit(NULL);
}

NOINLINE void destroy_value(void *value)
{
    probing_thread(value);
    KEEP_FRAME();
}

static void *keep_value(void *exits)
{
    pthread_key_t key;
    CHECK(pthread_key_create(&key, destroy_value) == 0 && pthread_setspecific(key, &key) == 0);
    if (exits)
        pthread_exit(NULL);
    return NULL;
}

#ifdef OWN_OPTIONS
const char *__asan_default_options(void)
{
    return "exitcode=9";
}
#endif

CASE(destructors_lock)
{
    finish(start(keep_value, NULL));
    finish(start(keep_value, "exits"));
}

// A join sleeps on the word in which the kernel would clear this thread's id.
NOINLINE void *leave(void *unused)
{
    int *joined;
    CHECK(prctl(PR_GET_TID_ADDRESS, &joined) == 0);
    await_syscall(&(pid_t){getpid()}, SYS_futex, (long)joined);
    probing_thread(unused);
    exit(7);
}

CASE(exit_from_another_thread)
{
    atexit(probe_lock);
    finish(start(leave, NULL));
}

CASE(stop_and_continue)
{
    int status;
    pid_t pid = fork();
    if (pid == 0) {
        pthread_t thread = start(probing_thread, NULL);
        raise(SIGSTOP);
        finish(thread);
        probe_lock();
        _exit(0);
    }
    CHECK(waitpid(pid, &status, WUNTRACED) == pid && WIFSTOPPED(status));
    kill(pid, SIGCONT);
    reap(pid);
}

// Kills the process at any of the system calls that the arguments number.
static void forbid(char **numbers)
{
    struct sock_filter code[128] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)}, *end = code + 1;
    for (; *numbers; numbers++) {
        *end++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, atoi(*numbers), 0, 1);
        *end++ = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS);
    }
    *end++ = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
                  &(struct sock_fprog){end - code, code}) == 0);
}

CASE(filtered)
{
    forbid(arguments + 2);
    CHECK(pipe(pair) == 0 && write(pair[1], "x", 1) == 1);
    probe_lock();
    finish(start(probing_thread, NULL));
}

CASE(filtered_exec)
{
    forbid(arguments + 2);
    execl(arguments[0], arguments[0], "destructors_lock", NULL);
    CHECK(0);
}

CASE(wild_filters)
{
    void *nowhere = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void *wild[] = {NULL, nowhere, &(struct sock_fprog){1, nowhere}};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    for (size_t i = 0; i < sizeof wild / sizeof *wild; i++) {
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, wild[i]) == -1 && errno == EFAULT);
        CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, wild[i]) == -1 && errno == EFAULT);
    }
    probe_lock();
}

CASE(strict)
{
    probe_lock();
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    probe_lock();
    CHECK(write(1, "alive\n", 6) == 6);
    syscall(SYS_exit, 0);
}

static pthread_t start_on(void *stack)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, STACK_BYTES);
    CHECK(pthread_create(&thread, &attributes, probing_thread, NULL) == 0);
    return thread;
}

CASE(memory_locked)
{
    CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    finish(start_on(fenced_stack()));
    probe_lock();
}

CASE(address_space_used_up)
{
    char *stack = fenced_stack();
    finish(start_on(fenced_stack()));
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){PAGE, PAGE}) == 0);
    finish(start_on(stack));
    probe_lock();
}

// Their frames are alike, so only a return address tells their stacks apart.
#define TURN(name)                                     \
    NOINLINE void name(const char *turns)              \
    {                                                  \
        if (*turns)                                    \
            (*turns == 'l' ? left : right)(turns + 1); \
        else                                           \
            probe_lock();                              \
        KEEP_FRAME();                                  \
    }
void left(const char *turns), right(const char *turns);
TURN(left)
TURN(right)

// Each further argument is a path, such as "lrr".
CASE(take_paths)
{
    for (char **path = arguments + 2; *path; path++)
        left(*path);
}

// Ways to block, catch and ignore SIGTRAP around a call of `watched`. Each checks that nothing has
// changed. `watched` must be stepped, which is a second trap.
#include "../../record/programs/cases.h"

static volatile sig_atomic_t caught;

NOINLINE int watched(int value)
{
    return value * 3;
}

static int is_blocked(void)
{
    unsigned long mask = 0;
    CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask) == 0);
    return mask >> (SIGTRAP - 1) & 1;
}

static void *call(void *blocked)
{
    CHECK(watched(1) == 3 && is_blocked() == (blocked != NULL));
    return NULL;
}

static void change(int how, int only)
{
    sigset_t set;
    only ? (sigemptyset(&set), sigaddset(&set, only)) : sigfillset(&set);
    CHECK(sigprocmask(how, &set, NULL) == 0);
}

static void expect_action(void (*handler)(int))
{
    struct sigaction action;
    CHECK(sigaction(SIGTRAP, NULL, &action) == 0 && action.sa_handler == handler);
}

static void count(int number)
{
    call("blocked");
    caught += number == SIGTRAP;
}

CASE(all_blocked)
{
    change(SIG_BLOCK, 0);
    finish(start(call, "blocked"));
    call("blocked");
    change(SIG_UNBLOCK, 0);
    call(NULL);
}

CASE(only_it_blocked)
{
    change(SIG_BLOCK, SIGTRAP);
    call("blocked");
    finish(start(call, "blocked"));
    change(SIG_UNBLOCK, SIGTRAP);
    call(NULL);
}

CASE(all_others_blocked)
{
    change(SIG_BLOCK, 0);
    call("blocked");
    change(SIG_UNBLOCK, SIGTRAP);
    call(NULL);
    finish(start(call, NULL));
}

CASE(in_handlers)
{
    struct sigaction action = {.sa_handler = count};
    sigfillset(&action.sa_mask);
    sigaction(SIGUSR1, &action, NULL);
    signal(SIGTRAP, count);
    raise(SIGUSR1);
    raise(SIGTRAP);
    call(NULL);
    CHECK(caught == 1);
    expect_action(count);
}

CASE(caught_elsewhere)
{
    signal(SIGTRAP, count);
    change(SIG_BLOCK, 0);
    finish(start(call, "blocked"));
    change(SIG_UNBLOCK, 0);
    __asm__ volatile("int3");
    call(NULL);
    CHECK(caught == 1);
}

static volatile sig_atomic_t enough;

static void count_only(int number, siginfo_t *info, void *context)
{
    caught += number == SIGTRAP && info->si_code == (caught % 2 ? SI_TKILL : SI_KERNEL);
    (void)context;
}

static void *call_until_enough(void *blocked)
{
    change(SIG_BLOCK, 0);
    while (!enough)
        call(blocked);
    return NULL;
}

// Each hit of the other threads takes the handler away for a moment.
CASE(raised_during_hits)
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = count_only, .sa_flags = SA_SIGINFO},
              NULL);
    const pthread_t threads[] = {start(call_until_enough, "blocked"),
                                 start(call_until_enough, "blocked")};
    for (int i = 0; i < 100; i++) {
        __asm__ volatile("int3");
        raise(SIGTRAP);
    }
    enough = 1;
    finish(threads[0]), finish(threads[1]);
    CHECK(caught == 200);
}

CASE(trap_while_blocked)
{
    signal(SIGTRAP, count);
    change(SIG_BLOCK, 0);
    call("blocked");
    __asm__ volatile("int3");
}

static void *ignore_in_thread(void *unused)
{
    call(NULL);
    raise(SIGTRAP);
    expect_action(SIG_IGN);
    const pid_t child = fork();
    if (child == 0)
        execl("/proc/self/exe", "sigtrap", "still_ignored", NULL);
    reap(child);
    return unused;
}

CASE(still_ignored)
{
    call(NULL);
    raise(SIGTRAP);
    expect_action(SIG_IGN);
}

CASE(ignored)
{
    signal(SIGTRAP, SIG_IGN);
    call(NULL);
    finish(start(ignore_in_thread, NULL));
}

static void *serve(void *blocked)
{
    if (blocked)
        change(SIG_BLOCK, SIGTRAP);
    puts("ready");
    for (fflush(stdout); getchar() == 'c'; fflush(stdout))
        call(blocked), puts("done");
    return NULL;
}

// These two are attached to, and make a call for each "c" of their input.
CASE(attached_catching)
{
    signal(SIGTRAP, count);
    finish(start(serve, "blocked"));
    raise(SIGTRAP);
    CHECK(caught == 1);
}

CASE(attached_ignoring)
{
    signal(SIGTRAP, SIG_IGN);
    finish(start(serve, NULL));
    raise(SIGTRAP);
}

// Has signals land in probes. Each letter of the input is a way for the handler to leave, and is
// answered with "ok", followed by whether any signal landed in a stub.
// build: g++ -O2 -g -pthread $SRC -o $OUT
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>
#include <unwind.h>

#define FUNCTION extern "C" __attribute__((noipa))

enum { TRAP_FLAG = 0x100, STEPS = 400, TIMER_SIGNALS = 100, THREADS = 20, MAX_FRAMES = 128 };

// From a stub's last instruction to where the shim has a frame. LLVM's libunwind looks up an
// interrupted pc less one, so it is right only where that makes no difference.
enum { STEPS_INTO_ROUTINE = 8 };

enum Way : char {
    WALK = 'w',
    BACKTRACE = 'b',
    THROW = 't',
    JUMP = 'j',
    CANCEL = 'c',
    PARK = 'p', // waits beneath a stub for another letter, and leaves in that way
    STAY = 's', // the same, in the stub itself
};

static volatile char way;
static volatile long total, steps_left, in_stubs, lost, cleaned;
static volatile bool is_armed;
static void *volatile base;
static sigjmp_buf target;

// clang-format off
FUNCTION long w_in_handler(long n) { total += n; return total + n; }
FUNCTION long w_leaf(long n) { total += n; return 3 * n + 1; }
FUNCTION long w_jumper(long n) { total += 2; return w_leaf(n + 1); }
// clang-format on

// Each number makes another stack, which the shim has to walk.
FUNCTION long w_branches(unsigned long n)
{
    if (n < 2)
        return w_jumper(1);
    const long below = n & 1 ? 2 * w_branches(n / 2) : 1 + w_branches(n / 2 | 1);
    total += below;
    return below;
}

static bool is_stub(greg_t pc)
{
    Dl_info info;
    return !dladdr((void *)pc, &info);
}

static _Unwind_Reason_Code look_for_base(_Unwind_Context *context, void *found)
{
    *(bool *)found |= (void *)_Unwind_GetIP(context) == base;
    return _URC_NO_REASON;
}

static bool finds_base()
{
    bool found = false;
    void *frames[MAX_FRAMES];
    if (way == WALK)
        _Unwind_Backtrace(look_for_base, &found);
    else
        for (int count = backtrace(frames, MAX_FRAMES); count-- > 0;)
            found |= frames[count] == base;
    return found;
}

static char read_letter()
{
    char letter = 0;
    return read(0, &letter, 1) == 1 ? letter : 0;
}

static void leave(greg_t pc)
{
    is_armed = false;
    in_stubs += is_stub(pc);
    w_in_handler(1);
    if (way == PARK || way == STAY) {
        puts("parked");
        way = read_letter();
    }
    if (way == THROW)
        throw 1;
    if (way == JUMP)
        siglongjmp(target, 1);
    lost += !finds_base();
}

// The kernel would kill a thread that blocked signals and went on stepping.
static bool is_system_call(greg_t pc)
{
    return memcmp((void *)pc, "\x0f\x05", 2) == 0;
}

static void on_signal(int number, siginfo_t *, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const greg_t pc = registers[REG_RIP];
    if (way == PARK && is_stub(pc))
        in_stubs++, steps_left = STEPS_INTO_ROUTINE;
    if (way == STAY && is_stub(pc))
        steps_left = 0;
    if (number == SIGTRAP && is_armed && !is_system_call(pc) && --steps_left > 0)
        return;
    registers[REG_EFL] &= ~TRAP_FLAG;
    if (is_armed)
        leave(pc);
}

// These have no handlers, so that an exception may start at any of their instructions.
FUNCTION void step()
{
    base = __builtin_return_address(0);
    is_armed = true;
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
    if (w_jumper(5) != 19)
        abort();
    is_armed = false;
}

FUNCTION void spin()
{
    static unsigned long number;
    while (is_armed)
        if (w_branches(number++ % 5 ? 1 : number % 4096) < 7 || w_leaf(2) != 7)
            abort();
}

FUNCTION void spin_until_timer()
{
    base = __builtin_return_address(0);
    is_armed = true;
    const itimerval once = {{}, {0, 200}};
    setitimer(ITIMER_REAL, &once, nullptr);
    spin();
    total += 1;
}

FUNCTION void attempt(void (*run)())
{
    try {
        if (!sigsetjmp(target, 1))
            run();
    } catch (int) {
    }
}

static void interrupt_often()
{
    for (int steps = 1; steps < STEPS; steps += 1 + steps / 40) {
        steps_left = steps;
        attempt(step);
    }
    for (int i = 0; i < TIMER_SIGNALS; i++)
        attempt(spin_until_timer);
}

FUNCTION void spin_until_cancelled()
{
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
    is_armed = true;
    spin();
    abort();
}

static void *run_cancelled(void *)
{
    struct Cleanup {
        ~Cleanup()
        {
            cleaned++;
        }
    } cleanup;
    spin_until_cancelled();
    return nullptr;
}

static void cancel_often()
{
    cleaned = 0;
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        is_armed = false;
        pthread_create(&thread, nullptr, run_cancelled, nullptr);
        while (!is_armed)
            usleep(50);
        pthread_cancel(thread);
        pthread_join(thread, nullptr);
    }
    lost = THREADS - cleaned;
}

// The first thread stays where Heddle can attach.
static void park_another_thread()
{
    pthread_t thread;
    pthread_create(
        &thread, nullptr, [](void *) -> void * { return attempt(step), nullptr; }, nullptr);
    pthread_join(thread, nullptr);
}

int main()
{
    struct sigaction action = {};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART;
    sigaction(SIGTRAP, &action, nullptr);
    sigaction(SIGALRM, &action, nullptr);
    setlinebuf(stdout);
    puts("ready");
    while ((way = read_letter())) {
        in_stubs = lost = 0;
        steps_left = STEPS;
        if (way == PARK || way == STAY)
            park_another_thread();
        else if (way == CANCEL)
            cancel_often();
        else
            interrupt_often();
        if (lost)
            printf("%ld lost\n", lost);
        else
            puts(in_stubs ? "ok in stubs" : "ok");
    }
}

// Does, in several threads at once, what is known to break tools that patch functions. It prints
// what it computed, and how often it entered each function named w_*.
// The library that it loads is this file, built with -DPLUGIN.
#include <dlfcn.h>
#include <errno.h>
#include <immintrin.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define FUNCTION extern "C" __attribute__((noinline))
#else
#define FUNCTION extern "C" __attribute__((noipa))
#endif

#ifdef PLUGIN
FUNCTION long w_plugin(long n, void (*count)(const char *))
{
    count(__func__);
    if (n % 3 == 0)
        throw n;
    return n * 7;
}
#else

enum { THREADS = 3, ROUNDS = 12, MAX_NAMES = 64, SLEEP_US = 2000 };

static struct {
    const char *name;
    long calls;
} counts[MAX_NAMES];
static const char *plugin_path;
static __thread unsigned long digest;

static void count(const char *name)
{
    for (auto &row : counts) {
        const char *known = __sync_val_compare_and_swap(&row.name, nullptr, name);
        if (!known || strcmp(known, name) == 0)
            return (void)__sync_fetch_and_add(&row.calls, 1);
    }
}
#define COUNT count(__func__)

static void mix(long double value)
{
    digest = digest * 1000003 + (unsigned long)(long)(value * 4096);
}

struct Mixer {
    long value;
    ~Mixer()
    {
        mix(value);
    }
};

struct Large {
    long words[9];
};

struct Mixed {
    double real;
    long whole;
};

// clang-format off
FUNCTION void w_throws(long n) { COUNT; Mixer mixer{n}; throw n; }
FUNCTION void w_rethrows(long n) { COUNT; Mixer mixer{n + 1}; try { w_throws(n); } catch (...) { mix(2); throw; } }
FUNCTION long w_catches(long n) { COUNT; try { w_rethrows(n); } catch (long caught) { return caught + 1; } return 0; }

FUNCTION void w_jumps(jmp_buf target, int depth) { COUNT; if (!depth) longjmp(target, 5); w_jumps(target, depth - 1); mix(99); }
FUNCTION int w_sets_jump(int depth) { COUNT; jmp_buf target; if (setjmp(target)) return 5; w_jumps(target, depth); return 0; }

FUNCTION long w_odd(long n, long sum);
FUNCTION long w_even(long n, long sum) { COUNT; return n ? w_odd(n - 1, sum + n) : sum; }
FUNCTION long w_odd(long n, long sum) { COUNT; return n ? w_even(n - 1, sum * 3) : -sum; }
FUNCTION long w_indirect(long (*next)(long, long), long n) { COUNT; return next(n, 1); }

FUNCTION long w_stacked(long a, long b, long c, long d, long e, long f, long g, Large h, long i)
{ COUNT; return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h.words[8] + 9 * i; }
FUNCTION long w_restacked(long a, long b, long c, long d, long e, long f, long g, Large h, long i)
{ COUNT; return w_stacked(b, c, d, e, f, g, i, h, a); }
FUNCTION Large w_large(long n) { COUNT; return Large{{n, 1, 2, 3, 4, 5, 6, 7, n * n}}; }
FUNCTION Mixed w_mixed(Mixed m) { COUNT; return Mixed{m.real * 1.5, m.whole + 1}; }
FUNCTION __int128 w_wide(long n) { COUNT; return (__int128)n << 70 | n; }
FUNCTION long double w_extended(long double x) { COUNT; return x / 3; }
FUNCTION _Complex long double w_complex(_Complex long double z) { COUNT; return z + z; }
FUNCTION double w_doubles(double a, double b, double c, double d, double e, double f, double g, double h, double i)
{ COUNT; return a - 2 * b + 3 * c - 4 * d + 5 * e - 6 * f + 7 * g - 8 * h + 9 * i; }
FUNCTION __attribute__((target("avx"))) __m256d w_vectors(__m256d a, __m256d b) { COUNT; return a * b + a; }
FUNCTION __attribute__((ms_abi)) double w_other_convention(long a, double b, long c, double d, long e)
{ return a + b * c - d * e; }
FUNCTION int w_sets_errno(int n) { COUNT; errno = n; return -1; }
FUNCTION int w_sleeps() { COUNT; return usleep(SLEEP_US) + 1; }
// clang-format on

FUNCTION double w_variadic(int pairs, ...)
{
    COUNT;
    va_list list;
    va_start(list, pairs);
    double sum = 0;
    while (pairs-- > 0) {
        sum += va_arg(list, long);
        sum *= va_arg(list, double);
    }
    va_end(list);
    return sum;
}

FUNCTION long w_realigned(int size)
{
    COUNT;
    alignas(128) volatile char aligned[128];
    volatile char *varying = (char *)__builtin_alloca(size + 1);
    aligned[size] = varying[size] = size;
    return w_even(2, aligned[size] + varying[size]) + (long)aligned % 128;
}

FUNCTION long w_switches(int n)
{
    COUNT;
    // clang-format off
    switch (n % 7) {
    case 0: return 11;
    case 1: return w_even(n, 2);
    case 2: mix(n); // falls through
    case 3: return n * n;
    case 4: return w_odd(n, 4) + 1;
    case 5: mix(5); return -1;
    default: return w_catches(n);
    }
    // clang-format on
}

static __thread ucontext_t scheduler, coroutine;

FUNCTION long w_yields(long n)
{
    COUNT;
    swapcontext(&coroutine, &scheduler);
    return w_catches(n) + 1;
}

static void use_coroutine()
{
    static __thread char stack[1 << 16];
    getcontext(&coroutine);
    coroutine.uc_stack = {stack, 0, sizeof stack};
    coroutine.uc_link = &scheduler;
    makecontext(
        &coroutine, [] { mix(w_yields(1) + w_yields(2)); }, 0);
    for (int turn = 0; turn < 3; turn++) {
        swapcontext(&scheduler, &coroutine);
        mix(w_even(turn, 1));
    }
}

FUNCTION void w_is_cancelled(long *cleaned)
{
    COUNT;
    struct Cleanup {
        long *cleaned;
        ~Cleanup()
        {
            ++*cleaned;
        }
    } cleanup{cleaned};
    for (;;)
        pause();
}

static void cancel_thread()
{
    pthread_t thread;
    long cleaned = 0;
    pthread_create(
        &thread, nullptr, [](void *flag) -> void * { return w_is_cancelled((long *)flag), flag; },
        &cleaned);
    pthread_cancel(thread);
    pthread_join(thread, nullptr);
    mix(cleaned);
}

FUNCTION void w_handles(int number)
{
    COUNT;
    mix(w_even(3, number));
}

FUNCTION pid_t w_forks()
{
    COUNT;
    const pid_t child = fork();
    return child < 0 ? 0 : child;
}

static void use_child()
{
    const pid_t child = w_forks();
    if (child == 0)
        _exit(w_large(3).words[8]);
    count("w_large");
    int status = 0;
    waitpid(child, &status, 0);
    mix(status);
}

static void use_plugin(long n)
{
    void *plugin = dlopen(plugin_path, RTLD_NOW);
    try {
        mix(((long (*)(long, void (*)(const char *)))dlsym(plugin, "w_plugin"))(
            n, [](auto) { count("w_plugin"); }));
    } catch (long caught) {
        mix(-caught);
    }
    dlclose(plugin);
}

__attribute__((target("avx"))) static void pass_vectors(double x)
{
    const __m256d result = w_vectors(__m256d{x, 2, 3, x + 4}, __m256d{5, 6, x, 8});
    mix(result[0] + 2 * result[1] + 3 * result[2] + 4 * result[3]);
}

static void pass_arguments(long n)
{
    mix(w_restacked(n, 2, 3, 4, 5, 6, n + 7, w_large(n), n + 9));
    const Mixed mixed = w_mixed({n + 0.5, n});
    mix(mixed.real + mixed.whole);
    mix((long)(w_wide(n) >> 69));
    mix(w_extended(n + 0.25L));
    _Complex long double z = n;
    __imag__ z = 2;
    z = w_complex(z);
    mix(__real__ z - 3 * __imag__ z);
    mix(w_doubles(n, 2, 3, 4, 5, 6, 7, n + 8, n + 9));
    mix(w_variadic(3, n, 1.5, 2L, 2.5, 3L, n + 0.5));
    // It makes no call, as libunwind cannot verify a frame that saves vector registers.
    count("w_other_convention");
    mix(w_other_convention(n, 2, 3, 4, n + 5));
    if (__builtin_cpu_supports("avx"))
        pass_vectors(n);
}

static void *work(void *)
{
    for (long n = 1; n <= ROUNDS; n++) {
        mix(w_catches(n) + w_sets_jump(n % 4) + w_indirect(w_odd, n));
        mix(w_realigned(n) + w_switches(n));
        pass_arguments(n);
        w_sets_errno(n);
        mix(errno);
        use_coroutine();
        raise(SIGUSR1);
        use_plugin(n);
    }
    cancel_thread();
    mix(w_sleeps());
    return (void *)digest;
}

int main(int, char **argv)
{
    plugin_path = argv[1];
    signal(SIGUSR1, w_handles);
    pthread_t threads[THREADS];
    for (pthread_t &thread : threads)
        pthread_create(&thread, nullptr, work, nullptr);
    for (int i = 0; i < THREADS; i++)
        use_child();
    for (pthread_t thread : threads) {
        void *result;
        pthread_join(thread, &result);
        printf("digest %p %lx\n", result, digest);
    }
    for (const auto &row : counts)
        if (row.name)
            printf("fact %s %ld\n", row.name, row.calls);
}
#endif

// A static program on musl, whose functions call each other and have no unwind data.
// build: musl-gcc -O2 -g -static $SRC -o $OUT
#include "../../record/programs/cases.h"

static pthread_mutex_t shared = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static volatile pid_t waiter;
static volatile sig_atomic_t handled;

static void await_futex(void)
{
    for (long number = -1; number != SYS_futex; usleep(200)) {
        char path[64];
        sprintf(path, "/proc/%d/syscall", waiter);
        FILE *file = fopen(path, "r");
        if (file && fscanf(file, "%ld", &number) != 1)
            number = -1;
        if (file)
            fclose(file);
    }
}

NOINLINE void *contend(void *unused)
{
    waiter = gettid();
    CHECK(pthread_mutex_lock(&shared) == 0 && pthread_mutex_unlock(&shared) == 0);
    return unused;
}

// It ends with a jump, so the lock seems to be called by libc's code that returns from a signal.
NOINLINE void handle(int number)
{
    handled = number;
    pthread_mutex_trylock(&probe_mutex);
}

NOINLINE void contended(void)
{
    signal(SIGUSR1, handle);
    CHECK(pthread_mutex_lock(&shared) == 0);
    const pthread_t thread = start(contend, NULL);
    await_futex();
    pthread_kill(thread, SIGUSR1);
    while (!handled)
        usleep(200);
    CHECK(pthread_mutex_unlock(&shared) == 0);
    finish(thread);
}

NOINLINE void clean_up(void *mutex)
{
    CHECK(pthread_mutex_unlock(mutex) == 0);
}

NOINLINE void *wait_for_ever(void *unused)
{
    waiter = gettid();
    CHECK(pthread_mutex_lock(&shared) == 0);
    pthread_cleanup_push(clean_up, &shared);
    pthread_cond_wait(&changed, &shared);
    pthread_cleanup_pop(0);
    return unused;
}

NOINLINE void cancelled(void)
{
    const pthread_t thread = start(wait_for_ever, NULL);
    await_futex();
    pthread_cancel(thread);
    CHECK(finish(thread) == PTHREAD_CANCELED);
}

static void run_case(void)
{
    (strcmp(arguments[1], "contended") == 0 ? contended : cancelled)();
    puts("ok");
}

// musl gives a constructor no arguments, so CASE cannot be used.
__attribute__((constructor)) static void choose(void)
{
    chosen = run_case;
}

// Things to be doing when Heddle attaches. Each case prints "ready", and goes on until its input
// ends; most take a step for each byte of it, and answer with a line.
// build: gcc -O2 -g -pthread -rdynamic $SRC -o $OUT -ldl
#include "../../record/programs/cases.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/mount.h>
#include <sys/uio.h>

static atomic_bool done;
static int pair[2];

static void tell(const char *line)
{
    dprintf(1, "%s\n", line);
}

static int next_step(void)
{
    char step = 0;
    CHECK(read(0, &step, 1) >= 0);
    return step;
}

#ifdef OWN_MALLOC
// Holds its lock nearly all the time, and is asleep for most of that.
extern void *__libc_malloc(size_t);
static pthread_mutex_t heap = PTHREAD_MUTEX_INITIALIZER;
static __thread int dawdles;

NOINLINE void *malloc(size_t bytes)
{
    pthread_mutex_lock(&heap);
    if (dawdles)
        usleep(2000);
    void *block = __libc_malloc(bytes);
    pthread_mutex_unlock(&heap);
    return block;
}

CASE(inside_malloc)
{
    CHECK(fcntl(0, F_SETFL, O_NONBLOCK) == 0);
    tell("ready");
    for (char step; read(0, &step, 1) != 0; usleep(200)) {
        dawdles = 1;
        void *volatile block = malloc(10);
        dawdles = 0;
        free(block);
        probe_lock();
    }
}
#endif

#ifdef STATIC
#define old_cond_signal pthread_cond_signal
#else
__asm__(".symver old_cond_signal, pthread_cond_signal@GLIBC_2.2.5");
int old_cond_signal(pthread_cond_t *condition);
#endif

// An old condition is a pointer to a new one, which the old functions alone allocate.
NOINLINE void signal_both_versions(void)
{
    pthread_cond_t old = {0}, current = {0};
    CHECK(old_cond_signal(&old) == 0 && *(void **)&old);
    CHECK(pthread_cond_signal(&current) == 0 && !*(void **)&current);
}

static const char *module_of(void *code)
{
    Dl_info info;
    CHECK(dladdr(code, &info));
    return basename(info.dli_fname);
}

NOINLINE void call_plugin(void)
{
    void *plugin = dlopen(arguments[2], RTLD_LAZY);
    CHECK(plugin);
    ((void (*)(void))dlsym(plugin, "plugin_lock"))();
    CHECK(dlclose(plugin) == 0);
}

// Where a slot leads, and where a new lookup does.
static void tell_bindings(void)
{
    void *slot;
    __asm__ volatile("mov sem_post@GOTPCREL(%%rip), %0" : "=r"(slot));
    dprintf(1, "%s %s\n", module_of(slot), module_of(dlsym(RTLD_DEFAULT, "sem_post")));
}

static void take_steps(void)
{
    tell("ready");
    for (int step; (step = next_step());) {
        if (step == 'b') {
            tell_bindings();
            continue;
        }
        if (step == 'l')
            probe_lock();
        else if (step == 'v')
            signal_both_versions();
        else if (step == 'p')
            call_plugin();
        else if (step == 's')
            CHECK(write(pair[1], "x", 1) == 1);
        else if (step == 'x')
            CHECK(system("true") == 0);
        // The child takes the steps from here on.
        pid_t child = step == 'f' ? fork() : 0;
        if (child) {
            reap(child);
            return;
        }
        tell("done");
    }
}

CASE(steps)
{
    take_steps();
    KEEP_FRAME();
}

CASE(isolated)
{
    CHECK(unshare((geteuid() ? CLONE_NEWUSER : 0) | CLONE_NEWNS | CLONE_NEWNET) == 0);
    CHECK(mount("", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
    CHECK(mount("none", arguments[3], "tmpfs", 0, NULL) == 0);
    CHECK(mount(arguments[4], arguments[5], NULL, MS_BIND, NULL) == 0);
    take_steps();
}

CASE(undumpable)
{
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    take_steps();
}

static void step_in_handler(int number)
{
    (void)number;
    take_steps();
}

CASE(inside_handler)
{
    signal(SIGUSR1, step_in_handler);
    raise(SIGUSR1);
}

// As the children of a server that forks in a handler are, all their lives.
CASE(handler_over_wait)
{
    sigset_t none, one;
    sigemptyset(&none);
    sigemptyset(&one);
    sigaddset(&one, SIGUSR1);
    sigprocmask(SIG_BLOCK, &one, NULL);
    signal(SIGUSR1, step_in_handler);
    raise(SIGUSR1);
    sigsuspend(&none);
}

// The signal strikes in a function that libc calls within the wait, as with any wait since 2.41.
static void *interrupt_sleep(void *sleeper)
{
    await_syscall(&(pid_t){getpid()}, SYS_clock_nanosleep, CLOCK_REALTIME);
    pthread_kill((pthread_t)sleeper, SIGUSR1);
    return NULL;
}

CASE(handler_over_nested_wait)
{
    signal(SIGUSR1, step_in_handler);
    start(interrupt_sleep, (void *)pthread_self());
    sleep(100);
    KEEP_FRAME();
}

static void *probe_until_done(void *unused)
{
    for (; !done; usleep(200))
        probe_lock();
    return unused;
}

CASE(probing)
{
    pthread_t thread = start(probe_until_done, NULL);
    take_steps();
    done = 1;
    finish(thread);
}

static void *outlive_leader(void *unused)
{
    take_steps();
    exit(0);
    return unused;
}

CASE(leader_exits)
{
    start(outlive_leader, NULL);
    pthread_exit(NULL);
}

NOINLINE void *receiver(void *unused)
{
    struct timeval limit = {.tv_sec = 100};
    CHECK(setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0);
    for (char byte;; probe_lock(), tell("received"))
        CHECK(recv(pair[0], &byte, 1, 0) == 1);
    return unused;
}

NOINLINE void *poller(void *unused)
{
    CHECK(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1) > 0);
    return unused;
}

NOINLINE void *signal_waiter(void *unused)
{
    sigset_t set;
    sigemptyset(&set);
    CHECK(sigtimedwait(&set, NULL, &(struct timespec){100, 0}) > 0);
    return unused;
}

NOINLINE void *sleeper(void *unused)
{
    CHECK(nanosleep(&(struct timespec){100, 0}, NULL) > 0);
    return unused;
}

CASE(blocked)
{
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    start(receiver, NULL);
    start(poller, NULL);
    start(signal_waiter, NULL);
    start(sleeper, NULL);
    take_steps();
}

static pthread_mutex_t forks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t seated;

NOINLINE void *diner(void *side)
{
    pthread_mutex_lock(&forks[side != NULL]);
    pthread_barrier_wait(&seated);
    if (side)
        dprintf(1, "ready\n%p %p %p\n", &forks[0], &forks[1], &table);
    pthread_mutex_lock(&forks[side == NULL]);
    return side;
}

NOINLINE void *visitor(void *writes)
{
    CHECK((writes ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&table) != 0);
    return writes;
}

// With an argument, there are also threads that wait in other ways.
CASE(deadlocked)
{
    pthread_barrier_init(&seated, NULL, 2);
    pthread_rwlock_wrlock(&table);
    if (arguments[2])
        start(visitor, "writes"), start(visitor, NULL);
    start(diner, NULL);
    diner("main");
}

// After its one read, it makes no call that is recorded.
CASE(woken_once)
{
    tell("ready");
    next_step();
    tell("woken");
    while (getchar() != EOF)
        continue;
}

enum { BULK = 4 << 20 };

// Sends BULK bytes, counting up, in one call of the kind that its argument names.
CASE(bulk)
{
    static unsigned words[BULK / sizeof(unsigned)];
    for (unsigned i = 0; i < BULK / sizeof *words; i++)
        words[i] = i;
    char *bytes = (char *)words;
    const int fd = atoi(arguments[3]);
    const struct iovec pieces[] = {{bytes, 10}, {bytes + 10, BULK - 20}, {bytes + BULK - 10, 10}};
    tell("ready");
    CHECK((strcmp(arguments[2], "write") == 0    ? write(fd, bytes, BULK)
           : strcmp(arguments[2], "writev") == 0 ? writev(fd, pieces, 3)
                                                 : send(fd, bytes, BULK, 0)) == BULK);
}

CASE(timed)
{
    alarm(0);
    const int poller = epoll_create1(0);
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, 0, &(struct epoll_event){.events = EPOLLIN}) == 0);
    tell("ready");
    CHECK(epoll_wait(poller, &(struct epoll_event){0}, 1, 100000) == 1);
}

static void end_case(int number)
{
    done = number;
}

CASE(woken_to_compute)
{
    signal(SIGTERM, end_case);
    tell("ready");
    next_step();
    tell("woken");
    while (!done)
        continue;
}

// The one thread never sleeps, and keeps values in its red zone, its registers and libc's keeping.
CASE(computing)
{
    sigset_t mask, after;
    sigemptyset(&mask);
    sigemptyset(&after);
    sigaddset(&mask, SIGUSR2);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    signal(SIGTERM, end_case);
    CHECK(!dlopen("/no/such/library.so", RTLD_NOW));
    tell("ready");
    errno = EDOM;
    long wrong;
    __asm__ volatile("mov $0x1234567, %%r11; mov %%r11, -128(%%rsp); mov %%r11, -8(%%rsp)\n"
                     "vmovq %%r11, %%xmm1; vpbroadcastq %%xmm1, %%ymm0; mov %%r11, %%rdi; std\n"
                     "1: cmpb $0, %1; je 1b\n"
                     "cld; vextracti128 $1, %%ymm0, %%xmm1; vmovq %%xmm1, %0; vzeroupper\n"
                     "add -128(%%rsp), %0; add -8(%%rsp), %0; add %%rdi, %0; add %%r11, %0\n"
                     "sub $5 * 0x1234567, %0"
                     : "=&a"(wrong)
                     : "m"(done)
                     : "r11", "rdi", "xmm0", "xmm1", "memory");
    CHECK(!wrong && errno == EDOM);
    sigprocmask(SIG_SETMASK, NULL, &after);
    CHECK(sigismember(&after, SIGUSR2) && !sigismember(&after, SIGUSR1));
    const char *pending = dlerror();
    CHECK(pending && strstr(pending, "/no/such/library.so"));
}

static atomic_long signals_sent, signals_taken;

static void take_signal(int number)
{
    signals_taken += number == SIGRTMIN;
}

NOINLINE void *allocate_briefly(void *unused)
{
    unsigned char *blocks[32];
    for (int i = 0; i < 32; i++)
        memset(blocks[i] = malloc(64 << i % 12), i, 64);
    probe_lock();
    for (int i = 0; i < 32; i++) {
        CHECK(blocks[i][63] == i);
        free(blocks[i]);
    }
    return unused;
}

NOINLINE void *churner(void *loads)
{
    while (!done) {
        pthread_t thread = start(allocate_briefly, NULL);
        allocate_briefly(NULL);
        finish(thread);
        if (loads) {
            call_plugin();
            signals_sent += sigqueue(getpid(), SIGRTMIN, (union sigval){0}) == 0;
            usleep(500);
        }
    }
    return NULL;
}

// Threads, malloc, dlopen and queued signals, none of which may be lost.
CASE(churn)
{
    alarm(0);
    signal(SIGRTMIN, take_signal);
    pthread_t threads[] = {start(churner, NULL), start(churner, NULL), start(churner, "loads")};
    take_steps();
    done = 1;
    for (int i = 0; i < 3; i++)
        finish(threads[i]);
    CHECK(signals_sent > 0 && signals_taken == signals_sent);
}

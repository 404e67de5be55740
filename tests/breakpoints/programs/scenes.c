// One scene for each thing that breakpoints could get wrong. usage: scenes NAME [ARG...]
// build: gcc -O2 -g -pthread -fno-optimize-sibling-calls $SRC -o $OUT
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))
#define CHECK(x) ((x) ? (void)0 : (dprintf(1, "line %d: %s: FAILED\n", __LINE__, #x), _exit(1)))

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic long calls;
static char **arguments;

KEEP void watched(void)
{
    calls++;
}

KEEP int watched_reading(const int *place)
{
    return *place;
}

KEEP void watched_locking(void)
{
    pthread_mutex_lock(&mutex);
    watched();
    pthread_mutex_unlock(&mutex);
}

static void reap(pid_t child)
{
    int status = -1;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

KEEP void *in_thread(void *unused)
{
    for (int i = 0; i < 3; i++)
        watched_locking();
    return unused;
}

static void order(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, in_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void children(void)
{
    pid_t child = fork();
    if (child == 0)
        watched_locking(), _exit(0);
    reap(child);
    if ((child = vfork()) == 0)
        watched(), _exit(0);
    reap(child);
    CHECK(system("exit 0") == 0);
    watched();
}

static void undumpable(void)
{
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    const pid_t child = fork();
    watched();
    if (child == 0)
        _exit(prctl(PR_GET_DUMPABLE));
    reap(child);
}

static void confined(void)
{
    struct sock_filter kills_for_prctl[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_prctl, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, kills_for_prctl}) ==
          0);
    for (int i = 0; i < 2; i++) {
        const pid_t child = fork();
        watched();
        if (child == 0)
            _exit(0);
        reap(child);
    }
}

static void *launch_now(void *unused)
{
    execv(arguments[0], arguments);
    return unused;
}

static void launch(void)
{
    pthread_t thread;
    watched_locking();
    pthread_create(&thread, NULL, launch_now, NULL);
    pthread_join(thread, NULL);
    CHECK(!"the exec returned");
}

static void ids(void)
{
    printf("%d %d %s\n", getuid(), geteuid(), arguments[0]);
}

#ifndef STATIC
static void plugins(void)
{
    for (int i = 0; i < 6; i++) {
        const char *path = arguments[i % 2];
        void *library = i < 4 ? dlopen(path, RTLD_NOW) : dlmopen(LM_ID_NEWLM, path, RTLD_NOW);
        CHECK(library && ((int (*)(int))dlsym(library, "plugin_entry"))(i) == i + 1);
        CHECK(dlclose(library) == 0);
    }
}
#endif

static _Atomic int ending;

static void *spin(void *unused)
{
    while (!ending)
        watched(), watched_reading(&(int){0});
    return unused;
}

/* Threads keep calling until standard input ends. */
static void busy(void)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, spin, NULL);
    while (calls < 100)
        usleep(1000);
    dprintf(1, "%d\n", getpid());
    struct epoll_event event = {EPOLLIN};
    const int poller = epoll_create1(0);
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, 0, &event) == 0);
    CHECK(epoll_wait(poller, &event, 1, 60000) == 1);
    ending = 1;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

/* Ten calls for each line of input. */
static void prompted(void)
{
    do {
        for (int i = 0; i < 10; i++)
            watched();
        dprintf(1, "%d\n", getpid());
    } while (getchar() == '\n');
}

static sigjmp_buf escape;

static void on_fault(int number, siginfo_t *info, void *context)
{
    const greg_t pc = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    CHECK(number == SIGTRAP || (!info->si_addr && pc - (greg_t)watched_reading <= 4UL));
    siglongjmp(escape, 1);
}

static void faults(void)
{
    const struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGTRAP, &action, NULL);
    if (!sigsetjmp(escape, 1)) {
        __asm__ volatile("int3");
        CHECK(!"its own trap was swallowed");
    }
    for (volatile int i = 0; i < 3; i++)
        if (!sigsetjmp(escape, 1))
            CHECK(watched_reading(NULL) && !"no fault");
}

static void on_alarm(int number)
{
    (void)number;
}

static void timeouts(void)
{
    struct epoll_event event;
    const int poller = epoll_create1(0);
    signal(SIGALRM, SIG_IGN);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
    CHECK(epoll_wait(poller, &event, 1, 100) == 0);
    signal(SIGALRM, on_alarm);
    CHECK(epoll_wait(poller, &event, 1, 30000) == -1 && errno == EINTR);
    alarm(0);
}

static void talk(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, (void *)&address, sizeof address) == 0 && listen(listener, 1) == 0);
    getsockname(listener, (void *)&address, &(socklen_t){sizeof address});
    CHECK(connect(client, (void *)&address, sizeof address) == 0);
    const int server = accept(listener, NULL, NULL);
    char bytes[8];
    CHECK(recv(server, bytes, sizeof bytes, MSG_DONTWAIT) == -1 && errno == EAGAIN);
    CHECK(write(client, "hello", 5) == 5 && read(server, bytes, sizeof bytes) == 5);
    FILE *file = tmpfile();
    CHECK(write(fileno(file), "abc", 3) == 3);
    mtx_t lock;
    CHECK(mtx_init(&lock, mtx_plain) == thrd_success && mtx_lock(&lock) == thrd_success);
    CHECK(mtx_trylock(&lock) == thrd_busy);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
#define SCENE(name) {#name, name}
        SCENE(order),    SCENE(children), SCENE(undumpable), SCENE(launch),
        SCENE(ids),      SCENE(busy),     SCENE(prompted),   SCENE(faults),
        SCENE(timeouts), SCENE(talk),     SCENE(confined),
#ifndef STATIC
        SCENE(plugins),
#endif
    };
    arguments = argv + 2;
    for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play();
            puts("ok");
            return 0;
        }
    return 2;
}

// Calls whose objects, results and endpoints are known, and a call of every boundary.
// build: gcc -O2 -g -pthread -fno-builtin -w $SRC -o $OUT -ldl
#include "cases.h"
#include <arpa/inet.h>
#include <dlfcn.h>
#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/un.h>
#include <threads.h>

static pthread_mutex_t mutex;
static volatile pid_t waiter;

NOINLINE void *contend(void *unused)
{
    pthread_setname_np(pthread_self(), "contender");
    waiter = gettid();
    pthread_mutex_lock(&mutex);
    return unused;
}

NOINLINE void *rename_itself(void *unused)
{
    prctl(PR_SET_NAME, "renamed");
    return probing_thread(unused);
}

CASE(contention)
{
    FACT(mutex, &mutex);
    pthread_mutex_lock(&mutex);
    pthread_t thread = start(contend, NULL);
    FACT(thread, thread);
    await_syscall(&waiter, SYS_futex, (long)&mutex);
    usleep(20000);
    pthread_mutex_unlock(&mutex);
    finish(thread);
    finish(start(rename_itself, NULL));
}

static pthread_spinlock_t spinlock;

NOINLINE void *take_turns(void *way)
{
    for (unsigned round = 0, seed = gettid(); round < 5000; round++) {
        for (volatile int pause = rand_r(&seed) % 500; pause > 0;)
            pause--;
        if (strcmp(way, "spin") == 0)
            pthread_spin_lock(&spinlock), pthread_spin_unlock(&spinlock);
        else if ((strcmp(way, "try") == 0 ? pthread_mutex_trylock : pthread_mutex_lock)(&mutex) ==
                 0)
            pthread_mutex_unlock(&mutex);
    }
    return NULL;
}

CASE(race)
{
    pthread_spin_init(&spinlock, 0);
    pthread_t other = start(take_turns, arguments[2]);
    take_turns(arguments[2]);
    finish(other);
}

static void make_mutex(int type, int robust)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutexattr_setrobust(&attributes, robust);
    pthread_mutex_init(&mutex, &attributes);
}

CASE(mutex_kinds)
{
    make_mutex(PTHREAD_MUTEX_RECURSIVE, 0);
    CHECK(!pthread_mutex_lock(&mutex) && !pthread_mutex_lock(&mutex));
    make_mutex(PTHREAD_MUTEX_ERRORCHECK, 0);
    CHECK(pthread_mutex_unlock(&mutex) == EPERM);
    CHECK(!pthread_mutex_lock(&mutex) && pthread_mutex_lock(&mutex) == EDEADLK);
    pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;
    CHECK(!pthread_rwlock_wrlock(&shared) && pthread_rwlock_rdlock(&shared) == EDEADLK);
    make_mutex(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST);
    finish(start(contend, NULL));
    CHECK(pthread_mutex_lock(&mutex) == EOWNERDEAD && !pthread_mutex_unlock(&mutex));
    CHECK(pthread_mutex_lock(&mutex) == ENOTRECOVERABLE);
    CHECK(pthread_mutex_lock(&mutex) == ENOTRECOVERABLE);
}

int old_timedwait(void *, void *, void *), old_signal(void *);
__asm__(".symver old_timedwait, pthread_cond_timedwait@GLIBC_2.2.5\n"
        ".symver old_signal, pthread_cond_signal@GLIBC_2.2.5");

// An old condition variable is one pointer, which the new functions would write past.
CASE(old_conditions)
{
    long words[8] = {0, -1, -1, -1, -1, -1, -1, -1};
    pthread_mutex_lock(&mutex);
    CHECK(old_signal(words) == 0 && words[0] != 0);
    CHECK(old_timedwait(words, &mutex, &(struct timespec){0}) == ETIMEDOUT);
    for (int i = 1; i < 8; i++)
        CHECK(words[i] == -1);
    FACT(condition, words);
    FACT(mutex, &mutex);
}

NOINLINE int c11_routine(void *lock)
{
    CHECK(mtx_trylock(lock) == thrd_busy);
    return -5;
}

CASE(c11_and_futex)
{
    mtx_t lock;
    thrd_t thread;
    int result, word = 1;
    CHECK(!mtx_init(&lock, mtx_plain) && !mtx_lock(&lock));
    CHECK(!thrd_create(&thread, c11_routine, &lock) && !thrd_join(thread, &result) && result == -5);
    CHECK(syscall(SYS_futex, &word, FUTEX_WAIT_BITSET, 1, &(struct timespec){0}, 0, ~0) == -1 &&
          errno == ETIMEDOUT);
    CHECK(syscall(SYS_futex, &word, FUTEX_WAKE, 1) == 0);
    FACT(word, &word);
}

static int bound(int type, struct sockaddr_in *address)
{
    int fd = socket(AF_INET, type, 0);
    *address = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    CHECK(bind(fd, (void *)address, sizeof *address) == 0);
    getsockname(fd, (void *)address, &(socklen_t){sizeof *address});
    return fd;
}

static char buffer[64];

CASE(tcp)
{
    struct sockaddr_in server, client;
    int listener = bound(SOCK_STREAM, &server), fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(listen(listener, 1) == 0 && connect(fd, (void *)&server, sizeof server) == 0);
    int accepted = accept(listener, (void *)&client, &(socklen_t){sizeof client});
    CHECK(write(fd, "secret-payload", 14) == 14 && recv(accepted, buffer, 64, 0) == 14);
    FACT(server, ntohs(server.sin_port));
    FACT(client, ntohs(client.sin_port));
}

CASE(udp)
{
    struct sockaddr_in to, one, two, from[2];
    int server = bound(SOCK_DGRAM, &to);
    int clients[] = {bound(SOCK_DGRAM, &one), bound(SOCK_DGRAM, &two)};
    for (int i = 0; i < 4; i++)
        CHECK(sendto(clients[i == 3], "abc", 3, 0, (void *)&to, sizeof to) == 3);
    CHECK(recvfrom(server, buffer, 64, 0, (void *)from, &(socklen_t){sizeof *from}) == 3);
    memset(from, 7, sizeof from);
    CHECK(recvfrom(server, buffer, 64, 0, (void *)from, &(socklen_t){4}) == 3);
    struct iovec part = {buffer, 64};
    struct mmsghdr batch[] = {{{from, sizeof *from, &part, 1}},
                              {{from + 1, sizeof *from, &part, 1}}};
    CHECK(recvmmsg(server, batch, 2, 0, NULL) == 2);
    CHECK(recvmsg(server, (void *)8, MSG_DONTWAIT) == -1 && errno == EFAULT);
    FACT(server, ntohs(to.sin_port));
    FACT(client, ntohs(one.sin_port));
}

CASE(local_channels)
{
    struct sockaddr_un address = {AF_UNIX, "door"};
    int listener = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(!bind(listener, (void *)&address, sizeof address) && !listen(listener, 1));
    CHECK(connect(client, (void *)&address, sizeof address) == 0);
    int ends[2], server = accept(listener, NULL, NULL), event = eventfd(0, 0),
                 other = eventfd(0, 0);
    CHECK(pipe(ends) == 0 && eventfd_write(other, 1) == 0);
    int writers[] = {dup(client), dup(ends[1]), fcntl(event, F_DUPFD, 50)};
    pid_t pid = fork();
    for (int i = 0; i < 3; i++)
        CHECK((pid ? read((int[]){server, ends[0], event}[i], buffer, 8)
                   : write(writers[i], "1234567", 8)) == 8);
    if (pid)
        reap(pid);
}

CASE(memory_and_files)
{
    void *block = calloc(3, 100), *moved = realloc(block, 1 << 20);
    FACT(block, block);
    FACT(moved, moved);
    free(moved);
    int ends[2];
    CHECK(pipe(ends) == 0 && fclose(fdopen(ends[0], "r")) == 0);
    int fd = open("data", O_CREAT | O_RDWR, 0600);
    CHECK(fd == ends[0] && write(fd, "secret-payload", 14) == 14 && pread(fd, buffer, 64, 4) == 10);
    CHECK(fsync(fd) == 0 && close(fd) == 0);
}

static long routine(void *unused)
{
    return 0;
}

// One argument of a call, as a word of the command line describes it.
static long argument_for(char letter)
{
    static long zeros[8][64], used;
    static int pair[2];
    static char *nothing[] = {NULL};
    if (letter == 's') {
        CHECK(syscall(SYS_socketpair, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
        return pair[0];
    }
    long *memory = zeros[used++];
    if (letter == 'b')
        pthread_barrier_init((void *)memory, NULL, 1);
    if (letter == 'k')
        pthread_spin_init((void *)memory, 0);
    if (letter == 'e')
        sem_init((void *)memory, 0, 1);
    if (letter == 'c') // an error-checking mutex that is not held, so a wait fails at once
        *(pthread_mutex_t *)memory = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    switch (letter) {
    case 'r':
        return (long)routine;
    case 'p':
        return (long)"/nonexistent/file";
    case 'x':
        return (long)"true";
    case 'w':
        return (long)"w";
    case 'v':
        return (long)nothing;
    case 't':
        return (long)pthread_self();
    case 'F':
        return SYS_futex;
    case '-':
        return -1;
    case '0' ... '9':
        return letter - '0';
    default:
        return (long)memory;
    }
}

NOINLINE void call_by_name(char *word)
{
    char *letters = strchr(word, '='), *version = strchr(word, '@');
    long a[7] = {0};
    *letters++ = '\0';
    if (version)
        *version++ = '\0';
    for (int i = 0; letters[i]; i++)
        a[i] = argument_for(letters[i]);
    long (*function)(long, ...) = version ? dlvsym(RTLD_DEFAULT, word, version + (*version == '@'))
                                          : dlsym(RTLD_DEFAULT, word);
    function(a[0], a[1], a[2], a[3], a[4], a[5], a[6]);
    _exit(0);
}

// Each argument is SYMBOL=LETTERS, and is called in a process of its own.
CASE(each_boundary)
{
    for (char **word = arguments + 2; *word; word++) {
        pid_t pid = (pid_t)syscall(SYS_fork);
        if (pid == 0)
            call_by_name(*word);
        printf("%d\n", pid);
        fflush(stdout);
        reap(pid);
    }
}

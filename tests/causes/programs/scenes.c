// build: gcc -O0 -g -pthread $SRC -o $OUT
/* Each call that matters is made by a function of its own. In a scene, NAME_gets must have been
 * caused by NAME_gives, and a call of NAME_alone by nothing. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define AS(name, ...)                   \
    ({                                  \
        long name(void)                 \
        {                               \
            return (long)(__VA_ARGS__); \
        }                               \
        name();                         \
    })
#define PUT(name, fd, size) assert(AS(name, write(fd, bytes, size)) == size)
#define GET(name, fd, size) assert(AS(name, read(fd, bytes, size)) == size)

static char bytes[256];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static sem_t semaphore;
static int word;
static _Atomic int sleeper;

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){AF_INET, port, {htonl(INADDR_LOOPBACK)}, {0}};
}

static int bound(int type, struct sockaddr_in *address)
{
    socklen_t size = sizeof *address;
    const int fd = socket(AF_INET, type, 0);
    *address = loopback(0);
    assert(bind(fd, (void *)address, size) == 0 && getsockname(fd, (void *)address, &size) == 0);
    return fd;
}

static void tcp_in_pieces(void)
{
    struct sockaddr_in address;
    const int listener = bound(SOCK_STREAM, &address), client = socket(AF_INET, SOCK_STREAM, 0);
    assert(listen(listener, 1) == 0 && connect(client, (void *)&address, sizeof address) == 0);
    const int server = accept(listener, NULL, NULL);
    PUT(head_gives, client, 10);
    PUT(tail_gives, dup(client), 20);
    assert(AS(peek_alone, recv(server, bytes, 30, MSG_PEEK | MSG_WAITALL)) == 30);
    GET(head_gets, server, 12);
    GET(tail_gets, fcntl(server, F_DUPFD, 0), 18);
    PUT(reply_gives, server, 5);
    GET(reply_gets, client, 5);
}

static void tcp_mapped(void)
{
    struct sockaddr_in address;
    const int listener = bound(SOCK_STREAM, &address), client = socket(AF_INET6, SOCK_STREAM, 0);
    struct sockaddr_in6 mapped = {.sin6_family = AF_INET6, .sin6_port = address.sin_port};
    inet_pton(AF_INET6, "::ffff:127.0.0.1", &mapped.sin6_addr);
    assert(listen(listener, 1) == 0 && connect(client, (void *)&mapped, sizeof mapped) == 0);
    const int server = accept(listener, NULL, NULL);
    PUT(mapped_gives, client, 7);
    GET(mapped_gets, server, 7);
}

static void unix_closed_before_accept(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    sprintf(address.sun_path + 1, "scenes-%d", getpid());
    const int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    assert(bind(listener, (void *)&address, sizeof address) == 0 && listen(listener, 2) == 0);
    const int gone = socket(AF_UNIX, SOCK_STREAM, 0), open = socket(AF_UNIX, SOCK_STREAM, 0);
    assert(connect(gone, (void *)&address, sizeof address) == 0);
    assert(connect(open, (void *)&address, sizeof address) == 0);
    PUT(open_gives, open, 4);
    PUT(gone_gives, gone, 4);
    close(gone);
    const int first = accept(listener, NULL, NULL), second = accept(listener, NULL, NULL);
    GET(gone_gets, first, 4);
    GET(open_gets, second, 4);
}

static void datagrams(void)
{
    struct sockaddr_in address, from;
    socklen_t size = sizeof from;
    const int server = bound(SOCK_DGRAM, &address);
    const int loose = socket(AF_INET, SOCK_DGRAM, 0), tied = socket(AF_INET, SOCK_DGRAM, 0);
    assert(connect(tied, (void *)&address, sizeof address) == 0);
    AS(long_gives, sendto(loose, bytes, 100, 0, (void *)&address, sizeof address));
    assert(AS(long_gets, recvfrom(server, bytes, 10, 0, (void *)&from, &size)) == 10);
    AS(answer_gives, sendto(server, bytes, 9, 0, (void *)&from, size));
    GET(answer_gets, loose, 9);

    struct iovec piece = {bytes, 8};
    struct mmsghdr batch[3] = {[0 ... 2] = {.msg_hdr = {.msg_iov = &piece, .msg_iovlen = 1}}};
    assert(AS(batch_gives, sendmmsg(tied, batch, 3, 0)) == 3);
    PUT(single_gives, tied, 6);
    assert(AS(batch_gets, recvmmsg(server, batch, 3, 0, NULL)) == 3);
    GET(single_gets, server, 6);
}

static void eventfds(void)
{
    const int first = eventfd(0, 0);
    eventfd_t value;
    AS(both_gives, eventfd_write(first, 1));
    eventfd_write(first, 5);
    AS(both_gets, eventfd_read(first, &value));
    AS(next_gives, eventfd_write(first, 1));
    AS(next_gets, eventfd_read(first, &value));
    eventfd_write(first, 1);
    close(first);
    const int reborn = eventfd(0, 0);
    AS(reborn_gives, eventfd_write(reborn, 1));
    AS(reborn_gets, eventfd_read(reborn, &value));
}

static void through_exec(char *self)
{
    int ends[2];
    assert(pipe(ends) == 0);
    const pid_t child = fork();
    if (child == 0) {
        PUT(forked_gives, ends[1], 3);
        dup2(ends[1], 100);
        execl(self, self, "again", NULL);
    }
    waitpid(child, NULL, 0);
    GET(forked_gets, ends[0], 3);
    GET(execed_gets, ends[0], 4);
}

/* Starts a thread, and returns once it sleeps in a futex call. */
static pthread_t start_sleeper(void *(*routine)(void *))
{
    pthread_t thread;
    sleeper = 0;
    pthread_create(&thread, NULL, routine, NULL);
    for (long call = 0, operation = 0; call != SYS_futex || !(operation & FUTEX_PRIVATE_FLAG);) {
        usleep(100);
        char path[64];
        sprintf(path, "/proc/self/task/%d/syscall", sleeper);
        FILE *file = fopen(path, "r");
        if (file && fscanf(file, "%ld %*x %lx", &call, &operation) != 2)
            call = 0;
        if (file)
            fclose(file);
    }
    return thread;
}

#define SLEEPER(name, before, wait, after)   \
    static void *name##_sleeps(void *unused) \
    {                                        \
        sleeper = gettid();                  \
        before;                              \
        AS(name##_gets, wait);               \
        after;                               \
        return unused;                       \
    }
#define LOCK pthread_mutex_lock(&mutex)
#define UNLOCK pthread_mutex_unlock(&mutex)
SLEEPER(signal, LOCK, pthread_cond_wait(&condition, &mutex), UNLOCK)
SLEEPER(broadcast, LOCK, pthread_cond_wait(&condition, &mutex), UNLOCK)
SLEEPER(post, , sem_wait(&semaphore), )
SLEEPER(futex, , syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL), )
SLEEPER(unlock, , LOCK, UNLOCK)
SLEEPER(yield, , LOCK, pthread_cond_signal(&condition); UNLOCK)
SLEEPER(reader, , pthread_rwlock_rdlock(&rwlock), pthread_rwlock_unlock(&rwlock))

static void *exit_gives(void *unused)
{
    pthread_exit(unused);
}

static void waits(void)
{
    pthread_t one = start_sleeper(signal_sleeps);
    AS(signal_gives, pthread_cond_signal(&condition));
    pthread_join(one, NULL);

    one = start_sleeper(broadcast_sleeps);
    pthread_t two = start_sleeper(broadcast_sleeps);
    AS(broadcast_gives, pthread_cond_broadcast(&condition));
    pthread_join(one, NULL);
    pthread_join(two, NULL);

    sem_init(&semaphore, 0, 0);
    one = start_sleeper(post_sleeps);
    AS(post_gives, sem_post(&semaphore));
    pthread_join(one, NULL);

    one = start_sleeper(futex_sleeps);
    AS(futex_gives, syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1));
    pthread_join(one, NULL);

    AS(free_alone, LOCK);
    one = start_sleeper(unlock_sleeps);
    AS(unlock_gives, UNLOCK);
    pthread_join(one, NULL);

    LOCK;
    one = start_sleeper(yield_sleeps);
    AS(yield_gives, pthread_cond_wait(&condition, &mutex));
    pthread_join(one, NULL);
    const struct timespec past = {0};
    assert(AS(timeout_alone, pthread_cond_timedwait(&condition, &mutex, &past)) == ETIMEDOUT);
    UNLOCK;

    pthread_rwlock_wrlock(&rwlock);
    one = start_sleeper(reader_sleeps);
    two = start_sleeper(reader_sleeps);
    AS(reader_gives, pthread_rwlock_unlock(&rwlock));
    pthread_join(one, NULL);
    pthread_join(two, NULL);

    pthread_create(&one, NULL, exit_gives, NULL);
    AS(exit_gets, pthread_join(one, NULL));
}

int main(int count, char **arguments)
{
    if (count > 1) {
        PUT(execed_gives, 100, 4);
        return 0;
    }
    tcp_in_pieces();
    tcp_mapped();
    unix_closed_before_accept();
    datagrams();
    eventfds();
    through_exec(arguments[0]);
    waits();
    return 0;
}

/* Small conversations between a client, in the main thread, and a server. usage: scenes SCENE */
#include <arpa/inet.h>
#include <assert.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAUSE_US = 30000 };

static int ends[2];
static char bytes[100];
pthread_mutex_t contended = PTHREAD_MUTEX_INITIALIZER, mark = PTHREAD_MUTEX_INITIALIZER;
static sem_t ready;
static atomic_int mailbox = -1;

static void say(int end, size_t size)
{
    assert(write(end, bytes, size) == (ssize_t)size);
}

static void hear(int end, size_t size)
{
    char heard[sizeof bytes];
    assert(recv(end, heard, size, MSG_WAITALL) == (ssize_t)size);
}

__attribute__((noinline)) void work(void)
{
    pthread_mutex_lock(&mark);
    pthread_mutex_unlock(&mark);
    __asm__ volatile("");
}

static int bind_loopback(int type, struct sockaddr_in *address)
{
    *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof *address;
    int end = socket(AF_INET, type, 0);
    assert(bind(end, (struct sockaddr *)address, size) == 0);
    getsockname(end, (struct sockaddr *)address, &size);
    return end;
}

static void connect_by_tcp(void)
{
    struct sockaddr_in address;
    int listener = bind_loopback(SOCK_STREAM, &address);
    listen(listener, 1);
    ends[0] = socket(AF_INET, SOCK_STREAM, 0);
    assert(connect(ends[0], (struct sockaddr *)&address, sizeof address) == 0);
    ends[1] = accept(listener, NULL, NULL);
}

static pthread_t start(void *(*routine)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, routine, NULL);
    return thread;
}

static void *echo(void *unused)
{
    hear(ends[1], 10);
    work();
    say(ends[1], 20);
    return unused;
}

static void *serve_durably(void *unused)
{
    int journal = fileno(tmpfile());
    hear(ends[1], 10);
    say(journal, 10);
    fdatasync(journal);
    say(ends[1], 20);
    return unused;
}

static void ask(void)
{
    say(ends[0], 10);
    hear(ends[0], 20);
}

/* The server speaks first, reads and answers in pieces, and at the end gives no answer. */
static void *converse(void *unused)
{
    say(ends[1], 5);
    assert(recv(ends[1], bytes, 1, MSG_PEEK) == 1);
    hear(ends[1], 4);
    hear(ends[1], 6);
    say(ends[1], 8);
    say(ends[1], 12);
    hear(ends[1], 3);
    return unused;
}

static void *hold(void *unused)
{
    pthread_mutex_lock(&contended);
    sem_post(&ready);
    /* Until the server waits: glibc then makes the lock's word 2. */
    while (__atomic_load_n(&contended.__data.__lock, __ATOMIC_RELAXED) != 2)
        usleep(100);
    usleep(PAUSE_US);
    pthread_mutex_unlock(&contended);
    return unused;
}

static void *serve_behind_lock(void *unused)
{
    hear(ends[1], 10);
    pthread_mutex_lock(&contended);
    pthread_mutex_unlock(&contended);
    say(ends[1], 20);
    return unused;
}

static void *help(void *unused)
{
    work();
    return unused;
}

static void *serve_with_helper(void *unused)
{
    hear(ends[1], 10);
    pthread_join(start(help), NULL);
    say(ends[1], 20);
    return unused;
}

static void *read_into_mailbox(void *unused)
{
    hear(ends[1], 10);
    mailbox = ends[1];
    return unused;
}

static void *answer_from_mailbox(void *unused)
{
    while (mailbox < 0)
        usleep(100);
    work();
    say(mailbox, 20);
    return unused;
}

static pthread_mutex_t jobs = PTHREAD_MUTEX_INITIALIZER, replies = PTHREAD_MUTEX_INITIALIZER;
static atomic_int stage, pollers;

static void await_stage(int wanted)
{
    while (stage < wanted)
        usleep(100);
}

__attribute__((always_inline)) static inline void touch(pthread_mutex_t *queue)
{
    pthread_mutex_lock(queue);
    pthread_mutex_unlock(queue);
}

static void *read_into_queue(void *unused)
{
    hear(ends[1], 10);
    touch(&jobs);
    stage = 1;
    return unused;
}

/* The first finds the request at its first look. Only then does the second look, twice in vain. */
static void *poll_queue(void *unused)
{
    await_stage(++pollers);
    for (volatile int look = 0; look < 2; look++) {
        touch(&jobs);
        if (stage == 1) {
            work();
            touch(&replies);
            break;
        }
    }
    stage++;
    return unused;
}

static void *answer_from_queue(void *unused)
{
    await_stage(3);
    touch(&replies);
    say(ends[1], 20);
    return unused;
}

/* Two clients' datagrams are both read before either is answered. */
static void exchange_datagrams(void)
{
    struct sockaddr_in server, clients[2];
    int end = bind_loopback(SOCK_DGRAM, &server);
    for (int i = 0; i < 2; i++) {
        ends[i] = bind_loopback(SOCK_DGRAM, &clients[i]);
        sendto(ends[i], bytes, 1 + (size_t)i, 0, (struct sockaddr *)&server, sizeof server);
    }
    for (int i = 0; i < 2; i++)
        recvfrom(end, bytes, sizeof bytes, 0, (struct sockaddr *)&clients[i],
                 &(socklen_t){sizeof server});
    for (int i = 1; i >= 0; i--)
        sendto(end, bytes, 11 + (size_t)i, 0, (struct sockaddr *)&clients[i], sizeof server);
}

static void serve_in_child(void)
{
    hear(ends[1], 4);
    if (fork() == 0) {
        hear(ends[1], 6);
        work();
        say(ends[1], 20);
        _exit(0);
    }
    wait(NULL);
}

int main(int count, char **words)
{
    assert(count == 2);
    const char *scene = words[1];
    if (strcmp(scene, "datagrams") == 0)
        return exchange_datagrams(), 0;
    if (strcmp(scene, "pipe") == 0)
        return pipe(ends) || write(ends[1], bytes, 1) != 1 || read(ends[0], bytes, 1) != 1;
    if (strcmp(scene, "socketpair") == 0)
        socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    else
        connect_by_tcp();
    if (strcmp(scene, "fork") == 0)
        return say(ends[0], 10), serve_in_child(), 0;

    pthread_t server;
    if (strcmp(scene, "pieces") == 0) {
        server = start(converse);
        hear(ends[0], 5);
    } else if (strcmp(scene, "lock") == 0) {
        sem_init(&ready, 0, 0);
        start(hold);
        sem_wait(&ready);
        server = start(serve_behind_lock);
    } else if (strcmp(scene, "sync") == 0) {
        server = start(serve_durably);
    } else if (strcmp(scene, "mailbox") == 0) {
        start(read_into_mailbox);
        server = start(answer_from_mailbox);
    } else if (strcmp(scene, "polling") == 0) {
        start(read_into_queue);
        start(poll_queue);
        start(poll_queue);
        server = start(answer_from_queue);
    } else {
        server = start(strcmp(scene, "helper") == 0 ? serve_with_helper : echo);
    }
    ask();
    say(ends[0], 3);
    return pthread_join(server, NULL);
}

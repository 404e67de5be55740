/* Systems whose shape is known. Usage: scenes SCENE N */
// build: gcc -O0 -g -pthread $SRC -o $OUT
#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MAX_N = 64 };

static int n;
static int ends[2];
static char bytes[1000];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void run(void *(*routine)(void *), intptr_t argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, routine, (void *)argument);
    pthread_join(thread, NULL);
}

static void *worker(void *unused)
{
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    return unused;
}

static void make_readers(void)
{
    for (int i = 0; i < n; i++)
        run(worker, 0);
}

static void make_writers(void)
{
    for (int i = 0; i < 2 * n + 1; i++)
        run(worker, 0);
}

static void *janitor(void *unused)
{
    return worker(unused);
}

/* One routine from two functions, and a third thread only in large runs. All run in turn. */
static void shared(void)
{
    make_readers();
    make_writers();
    for (int i = 0; i < n - 2; i++)
        run(janitor, 0);
}

static void *team(void *size)
{
    for (int i = 0; i < (intptr_t)size; i++)
        run(worker, 0);
    return NULL;
}

/* Workers that differ only in their creators' contexts. */
static void teams(void)
{
    run(team, 1);
    run(team, n);
}

static void *link_of_chain(void *left)
{
    if (left)
        run(link_of_chain, (intptr_t)left - 1);
    return worker(NULL);
}

static void chain(void)
{
    run(link_of_chain, n - 1);
}

static void descend(int levels)
{
    run(worker, 0);
    if (levels > 1)
        descend(levels - 1);
}

static void recursion(void)
{
    descend(n);
}

static void table(void)
{
    void *(*const routines[])(void *) = {worker, janitor};
    for (int i = 0; i < 2 * n; i++)
        run(routines[i % 2], 0);
}

static void children(void)
{
    for (int i = 0; i < n; i++) {
        if (fork() == 0)
            _exit(0);
        wait(NULL);
        if (fork() == 0)
            _exit(execl("/bin/true", "true", NULL));
        wait(NULL);
    }
}

static void *head_reader(void *unused)
{
    read(ends[0], bytes, 30);
    return unused;
}

static void *tail_reader(void *unused)
{
    recv(ends[0], bytes, 50, MSG_PEEK);
    for (int i = 0; i < 50; i++)
        read(ends[0], bytes, 1);
    return unused;
}

/* Two threads share one send of 100 bytes, and leave 20. */
static void pieces(void)
{
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    write(ends[1], bytes, 100);
    run(head_reader, 0);
    run(tail_reader, 0);
}

static void *datagram_reader(void *unused)
{
    for (int i = 0; i < n; i++)
        recv(ends[0], bytes, 10, 0);
    return unused;
}

/* n datagrams of 40 bytes, each from a socket of its own, are cut short in reading. */
static void datagrams(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    ends[0] = socket(AF_INET, SOCK_DGRAM, 0);
    bind(ends[0], (struct sockaddr *)&address, size);
    getsockname(ends[0], (struct sockaddr *)&address, &size);
    for (int i = 0; i < n; i++)
        sendto(socket(AF_INET, SOCK_DGRAM, 0), bytes, 40, 0, (struct sockaddr *)&address, size);
    run(datagram_reader, 0);
}

static int inboxes[MAX_N][2];

static void *peer(void *index)
{
    for (intptr_t later = (intptr_t)index + 1; later < n; later++)
        write(inboxes[later][1], bytes, 32);
    for (intptr_t earlier = 0; earlier < (intptr_t)index; earlier++)
        read(inboxes[(intptr_t)index][0], bytes, 32);
    return NULL;
}

/* Each pair of peers has one message. */
static void mesh(void)
{
    for (int i = 0; i < n; i++)
        pipe(inboxes[i]);
    for (int i = 0; i < n; i++)
        run(peer, i);
}

static sem_t orders;

static void *taker(void *unused)
{
    for (int i = 0; i < n; i++)
        sem_wait(&orders);
    return unused;
}

static void posts(void)
{
    sem_init(&orders, 0, 0);
    for (int i = 0; i < n; i++)
        sem_post(&orders);
    run(taker, 0);
}

static void *idler(void *unused)
{
    return unused;
}

static void *dreamer(void *unused)
{
    return idler(unused);
}

/* Threads that make no call. Which routine starts first depends on n. */
static void silent(void)
{
    void *(*const routines[])(void *) = {idler, dreamer};
    for (int i = 0; i < 4; i++)
        run(routines[(n + i) % 2], 0);
}

/* The main thread uses n ms of CPU time after its last call. */
static void busy(void)
{
    worker(NULL);
    for (struct timespec used = {0}; used.tv_sec == 0 && used.tv_nsec < n * 1000000;)
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
}

static void doze(void)
{
    poll(NULL, 0, 20);
}

static void flush_log(void)
{
    doze();
}

static void take_checkpoints(void)
{
    doze();
}

static void launch(void (*role)(void))
{
    if (fork() != 0)
        return;
    role();
    for (int i = 0; i < n; i++)
        worker(NULL);
    _exit(0);
}

static void restart(void (*role)(void))
{
    launch(role);
}

/* Children that sleep in their roles, and make most of their calls on the way out. */
static void roles(void)
{
    launch(flush_log);
    restart(take_checkpoints);
    while (wait(NULL) > 0)
        continue;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"shared", shared},       {"teams", teams},   {"chain", chain},
                  {"recursion", recursion}, {"table", table},   {"children", children},
                  {"pieces", pieces},       {"mesh", mesh},     {"datagrams", datagrams},
                  {"posts", posts},         {"silent", silent}, {"busy", busy},
                  {"roles", roles}};
    n = argc == 3 ? atoi(argv[2]) : 0;
    for (size_t i = 0; n > 0 && n <= MAX_N && i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play();
            return 0;
        }
    }
    return 2;
}

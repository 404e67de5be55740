/* A server whose requests carry their own identity, so that what `follow` finds can be checked.
 *
 *     identity-server ADDRESS-FILE DESIGN
 *
 * A request of n bytes has identity n. It goes through three stages, and stage s locks marks[s][n].
 * No stage locks another's mark, so the marks are no clue to how a request travels. The designs
 * differ in which threads run the stages. The file gets the port, and the address of the marks. */
#include "../publish.h"
#include "coroutine.h"
#include "queue.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>

enum { STAGES = 3, IDENTITIES = 4096, WORKERS = 3, BATCH = 16 };

pthread_mutex_t marks[STAGES][IDENTITIES];
pthread_mutex_t statistics = PTHREAD_MUTEX_INITIALIZER;

typedef struct {
    const char *name;
    void (*on_request)(Job *job); /* in the thread that read it */
    void (*on_job)(Job *job);     /* in a worker, or NULL if there are none */
    Waking waking;
    bool has_thread_per_connection, has_writer, dispatches_unread, takes_newest, has_coroutines;
} Design;

static const Design *design;
static Queue jobs, replies;
static Job *unsent;
static int poller;

static long now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

/* Its length varies, so that requests overtake one another. */
static void run_stage(int stage, const Job *job)
{
    pthread_mutex_lock(&marks[stage][job->identity]);
    for (long end = now_ns() + (long)(job->identity * 7919 % 11) * 5000; now_ns() < end;)
        continue;
    pthread_mutex_unlock(&marks[stage][job->identity]);
    pthread_mutex_lock(&statistics);
    pthread_mutex_unlock(&statistics);
}

static void watch(int descriptor, int operation)
{
    struct epoll_event event = {design->dispatches_unread ? EPOLLIN | EPOLLONESHOT : EPOLLIN,
                                {.fd = descriptor}};
    epoll_ctl(poller, operation, descriptor, &event);
}

static Job *new_job(int connection)
{
    Job *job = calloc(1, sizeof(Job));
    if (!job)
        abort();
    job->connection = connection;
    return job;
}

/* Frees the job at the end of its connection. */
static bool receive(Job *job)
{
    char bytes[IDENTITIES - 1];
    ssize_t size = read(job->connection, bytes, sizeof bytes);
    if (size <= 0) {
        close(job->connection);
        free(job);
        return false;
    }
    job->identity = (size_t)size;
    run_stage(0, job);
    return true;
}

static void reply(Job *job)
{
    run_stage(2, job);
    (void)!write(job->connection, "k", 1);
    free(job);
}

static void serve(Job *job)
{
    run_stage(1, job);
    reply(job);
}

static void enqueue(Job *job)
{
    queue_add(&jobs, job);
}

static void pass_on(Job *job)
{
    run_stage(1, job);
    queue_add(&replies, job);
}

static void defer_reply(Job *job)
{
    run_stage(1, job);
    job->next = unsent;
    unsent = job;
}

static void read_and_serve(Job *job)
{
    int connection = job->connection;
    if (receive(job)) {
        serve(job);
        watch(connection, EPOLL_CTL_MOD);
    }
}

static void call_worker(Job *job)
{
    pthread_mutex_init(&job->mutex, NULL);
    pthread_cond_init(&job->done, NULL);
    enqueue(job);
    pthread_mutex_lock(&job->mutex);
    while (!job->is_done)
        pthread_cond_wait(&job->done, &job->mutex);
    pthread_mutex_unlock(&job->mutex);
    reply(job);
}

static void answer_caller(Job *job)
{
    run_stage(1, job);
    pthread_mutex_lock(&job->mutex);
    job->is_done = true;
    pthread_cond_signal(&job->done);
    pthread_mutex_unlock(&job->mutex);
}

static void start_thread(void *(*routine)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, routine, argument) != 0 || pthread_detach(thread) != 0)
        abort();
}

static void *run_request(void *job)
{
    serve(job);
    return NULL;
}

static void spawn(Job *job)
{
    start_thread(run_request, job);
}

static void *run_worker(void *unused)
{
    for (Job *job; (job = queue_take(&jobs));)
        design->on_job(job);
    return unused;
}

static void *run_writer(void *unused)
{
    for (Job *job; (job = queue_take(&replies));)
        reply(job);
    return unused;
}

static void *run_connection(void *first)
{
    int connection = ((Job *)first)->connection;
    for (Job *job = first; receive(job); job = new_job(connection))
        design->on_request(job);
    return NULL;
}

static void ring_alarm(Job *job)
{
    eventfd_write(job->alarm, 1);
}

static void await_alarm(const Job *job)
{
    eventfd_t count;
    coroutine_await(poller, job->alarm);
    eventfd_read(job->alarm, &count);
}

/* It runs every stage itself. Between them it waits for a worker, and then yields to the others. */
static void run_coroutine(int connection)
{
    const int alarm = eventfd(0, 0);
    for (;;) {
        coroutine_await(poller, connection);
        Job *job = new_job(connection);
        job->alarm = alarm;
        if (!receive(job))
            break;
        enqueue(job);
        await_alarm(job);
        run_stage(1, job);
        ring_alarm(job);
        await_alarm(job);
        reply(job);
    }
    close(alarm);
}

static void reply_to_all(Job *job)
{
    for (Job *next; job; job = next) {
        next = job->next;
        reply(job);
    }
}

static void on_ready(int descriptor, int listener)
{
    if (descriptor == replies.eventfd) {
        reply_to_all(queue_take(&replies));
    } else if (design->has_coroutines && descriptor == listener) {
        coroutine_start(run_coroutine, accept(listener, NULL, NULL));
    } else if (design->has_coroutines) {
        coroutine_resume(awaiting[descriptor]);
    } else if (descriptor != listener) {
        Job *job = new_job(descriptor);
        if (design->dispatches_unread || receive(job))
            design->on_request(job);
    } else if (design->has_thread_per_connection) {
        start_thread(run_connection, new_job(accept(listener, NULL, NULL)));
    } else {
        watch(accept(listener, NULL, NULL), EPOLL_CTL_ADD);
        watch(listener, EPOLL_CTL_MOD);
    }
}

static const Design designs[] = {
    {"threads", serve, .has_thread_per_connection = true},
    {"loop", serve, .on_job = NULL},
    {"flush", defer_reply, .on_job = NULL},
    {"spawn", spawn, .on_job = NULL},
    {"pool", enqueue, serve, .waking = BY_CONDITION},
    {"polling", enqueue, serve, .waking = BY_POLLING},
    {"dispatch", enqueue, read_and_serve, .dispatches_unread = true},
    {"pipeline", enqueue, pass_on, BY_CONDITION, .has_writer = true},
    {"semaphores", enqueue, pass_on, BY_SEMAPHORE, .has_writer = true},
    {"pipes", enqueue, pass_on, BY_PIPE, .has_writer = true},
    {"polling-pipeline", enqueue, pass_on, BY_POLLING, .has_writer = true},
    {"round-trip", enqueue, pass_on, .waking = BY_CONDITION},
    {"call", call_worker, answer_caller, .has_thread_per_connection = true},
    {"lifo", enqueue, pass_on, BY_CONDITION, .has_writer = true, .takes_newest = true},
    {"coroutines", NULL, ring_alarm, .has_coroutines = true},
};

static int listen_on_loopback(const char *address_file)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, size) != 0 || listen(listener, 64) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0)
        return -1;
    char line[64];
    snprintf(line, sizeof line, "%d %p", ntohs(address.sin_port), (void *)marks);
    return publish(line, address_file) ? listener : -1;
}

int main(int count, char **words)
{
    for (size_t i = 0; count == 3 && i < sizeof designs / sizeof *designs; i++)
        if (strcmp(words[2], designs[i].name) == 0)
            design = &designs[i];
    if (!design) {
        fputs("usage: identity-server ADDRESS-FILE DESIGN\n", stderr);
        return 2;
    }
    if (!queue_init(&jobs, design->waking) ||
        !queue_init(&replies, design->has_writer ? design->waking : BY_EVENTFD))
        return 1;
    jobs.takes_newest = design->takes_newest;
    for (int i = 0; design->on_job && i < WORKERS; i++)
        start_thread(run_worker, NULL);
    if (design->has_writer)
        start_thread(run_writer, NULL);
    int listener = listen_on_loopback(words[1]);
    if (listener < 0) {
        perror("identity-server");
        return 1;
    }
    poller = epoll_create1(0);
    watch(listener, EPOLL_CTL_ADD);
    watch(replies.eventfd, EPOLL_CTL_ADD);
    for (;;) {
        struct epoll_event events[BATCH];
        int ready = epoll_wait(poller, events, BATCH, -1);
        for (int i = 0; i < ready; i++)
            on_ready(events[i].data.fd, listener);
        reply_to_all(unsent);
        unsent = NULL;
    }
}

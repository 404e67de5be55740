/* An HTTP server that prints its port. A thread for each connection reads requests, and a pool
 * answers them. /slow sleeps in look_up, and /big has a large body. It aborts if any system call
 * is interrupted or falls short, since it handles no signal. */
#include <assert.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/uio.h>
#include <unistd.h>

#define APART __attribute__((noinline, noclone))

enum { WORKERS = 3, BIG_BYTES = 1 << 20 };

typedef struct Job {
    int fd;
    char path[64];
    struct Job *next;
} Job;

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_jobs = PTHREAD_COND_INITIALIZER, never = PTHREAD_COND_INITIALIZER;
static Job *first, **last = &first;
static char big[BIG_BYTES];

APART static void look_up(void)
{
    assert(usleep(20000) == 0);
}

APART static void send_reply(Job *job, char *body, size_t size)
{
    char head[80];
    const struct iovec parts[] = {
        {head, (size_t)sprintf(head, "HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n\r\n", size)},
        {body, size}};
    assert(writev(job->fd, parts, 2) == (ssize_t)(parts[0].iov_len + size));
}

APART static void handle_request(Job *job)
{
    if (strcmp(job->path, "/slow") == 0)
        look_up();
    if (strcmp(job->path, "/big") == 0)
        send_reply(job, big, sizeof big);
    else
        send_reply(job, job->path, strlen(job->path));
    free(job);
}

APART static void *work(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&queue_lock);
        while (!first)
            pthread_cond_wait(&has_jobs, &queue_lock);
        Job *job = first;
        if (!(first = job->next))
            last = &first;
        pthread_mutex_unlock(&queue_lock);
        handle_request(job);
    }
    return unused;
}

APART static void enqueue(Job *job)
{
    pthread_mutex_lock(&queue_lock);
    *last = job;
    last = &job->next;
    pthread_mutex_unlock(&queue_lock);
    assert(pthread_cond_signal(&has_jobs) == 0);
}

APART static void *read_requests(void *connection)
{
    const int fd = (int)(long)connection;
    char text[32768];
    ssize_t size;
    while ((size = read(fd, text, sizeof text - 1)) > 0) {
        text[size] = '\0';
        Job *job = calloc(1, sizeof *job);
        job->fd = fd;
        assert(sscanf(text, "%*s %63s", job->path) == 1);
        enqueue(job);
    }
    assert(size == 0 && close(fd) == 0);
    return NULL;
}

APART static void *wait_for_ever(void *unused)
{
    pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&own);
    pthread_cond_wait(&never, &own);
    abort();
    return unused;
}

static void start(void *(*routine)(void *), long argument)
{
    pthread_t thread;
    assert(pthread_create(&thread, NULL, routine, (void *)argument) == 0);
    pthread_detach(thread);
}

int main(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int listener = socket(AF_INET, SOCK_STREAM, 0), poller = epoll_create1(0);
    assert(bind(listener, (void *)&address, sizeof address) == 0 && listen(listener, 64) == 0);
    getsockname(listener, (void *)&address, &(socklen_t){sizeof address});
    epoll_ctl(poller, EPOLL_CTL_ADD, listener, &(struct epoll_event){EPOLLIN, {.fd = listener}});
    epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &(struct epoll_event){EPOLLIN, {.fd = 0}});
    for (int i = 0; i < WORKERS; i++)
        start(work, 0);
    start(wait_for_ever, 0);
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    for (struct epoll_event ready;;) {
        assert(epoll_wait(poller, &ready, 1, -1) == 1);
        if (ready.data.fd == STDIN_FILENO)
            return 0;
        const int fd = accept(listener, NULL, NULL);
        assert(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
        start(read_requests, fd);
    }
}

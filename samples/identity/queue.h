/* A queue of jobs, which its takers wait for in one of the ways that servers do. */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdbool.h>
#include <sys/eventfd.h>
#include <unistd.h>

typedef struct Job {
    struct Job *next;
    int connection, alarm;
    size_t identity;
    bool is_done;
    pthread_mutex_t mutex;
    pthread_cond_t done;
} Job;

typedef enum { BY_CONDITION, BY_SEMAPHORE, BY_PIPE, BY_POLLING, BY_EVENTFD } Waking;

typedef struct {
    Waking waking;
    pthread_mutex_t mutex;
    pthread_cond_t filled;
    sem_t count;
    int pipe[2], eventfd;
    int sleepers;
    bool takes_newest;
    Job *head, *tail;
} Queue;

static inline bool queue_init(Queue *queue, Waking waking)
{
    *queue = (Queue){.waking = waking, .eventfd = eventfd(0, 0)};
    pthread_mutex_init(&queue->mutex, NULL);
    pthread_cond_init(&queue->filled, NULL);
    return sem_init(&queue->count, 0, 0) == 0 && pipe(queue->pipe) == 0;
}

/* A taker that is awake gets no signal, and an eventfd is written only for the first job. */
static inline void queue_add(Queue *queue, Job *job)
{
    if (queue->waking == BY_PIPE) {
        (void)!write(queue->pipe[1], &job, sizeof(Job *));
        return;
    }
    job->next = NULL;
    pthread_mutex_lock(&queue->mutex);
    bool was_empty = !queue->head;
    if (queue->takes_newest) {
        job->next = queue->head;
        queue->head = job;
    } else {
        *(was_empty ? &queue->head : &queue->tail->next) = job;
        queue->tail = job;
    }
    if (queue->sleepers > 0)
        pthread_cond_signal(&queue->filled);
    pthread_mutex_unlock(&queue->mutex);
    if (queue->waking == BY_SEMAPHORE)
        sem_post(&queue->count);
    if (queue->waking == BY_EVENTFD && was_empty)
        eventfd_write(queue->eventfd, 1);
}

/* With BY_EVENTFD it takes all that there are, which may be none. */
static inline Job *queue_take(Queue *queue)
{
    Job *job = NULL;
    eventfd_t count;
    if (queue->waking == BY_PIPE)
        return read(queue->pipe[0], &job, sizeof(Job *)) > 0 ? job : NULL;
    if (queue->waking == BY_SEMAPHORE)
        sem_wait(&queue->count);
    if (queue->waking == BY_EVENTFD)
        eventfd_read(queue->eventfd, &count);
    for (;; usleep(100)) {
        pthread_mutex_lock(&queue->mutex);
        while (!queue->head && queue->waking == BY_CONDITION) {
            queue->sleepers++;
            pthread_cond_wait(&queue->filled, &queue->mutex);
            queue->sleepers--;
        }
        job = queue->head;
        queue->head = job && queue->waking != BY_EVENTFD ? job->next : NULL;
        pthread_mutex_unlock(&queue->mutex);
        if (job || queue->waking != BY_POLLING)
            return job;
    }
}

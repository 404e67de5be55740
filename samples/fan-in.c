/* main starts a collector and a dispatcher. The dispatcher starts N workers, and each of those
 * sends the collector one report. Its topology is 1, 1 and N, with N messages.
 *
 *     fan-in N
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { REPORT_BYTES = 16, MAX_WORKERS = 20000, STACK_BYTES = 1 << 17 };

static int reports[2];
static pthread_barrier_t all_started;

static void check(int succeeded, const char *action)
{
    if (!succeeded) {
        fprintf(stderr, "fan-in: cannot %s\n", action);
        exit(1);
    }
}

static void *worker(void *unused)
{
    static const char report[REPORT_BYTES] = "done";
    pthread_barrier_wait(&all_started);
    check(write(reports[1], report, sizeof report) == sizeof report, "send a report");
    return unused;
}

static void *dispatcher(void *count)
{
    const long workers = (long)count;
    static pthread_t threads[MAX_WORKERS];
    static pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, STACK_BYTES);
    for (long i = 0; i < workers; i++)
        check(pthread_create(&threads[i], &small, worker, NULL) == 0, "start a worker");
    for (long i = 0; i < workers; i++)
        pthread_join(threads[i], NULL);
    return NULL;
}

static void *collector(void *count)
{
    const long workers = (long)count;
    char report[REPORT_BYTES];
    for (long i = 0; i < workers; i++)
        check(read(reports[0], report, sizeof report) == sizeof report, "read a report");
    printf("%ld reports\n", workers);
    return NULL;
}

int main(int argc, char **argv)
{
    const long workers = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    if (workers < 1 || workers > MAX_WORKERS) {
        fprintf(stderr, "usage: fan-in N, with N from 1 to %d\n", MAX_WORKERS);
        return 2;
    }
    pthread_barrier_init(&all_started, NULL, (unsigned)workers);
    pthread_t collecting, dispatching;
    check(pipe(reports) == 0, "make a pipe");
    check(pthread_create(&collecting, NULL, collector, (void *)workers) == 0,
          "start the collector");
    check(pthread_create(&dispatching, NULL, dispatcher, (void *)workers) == 0,
          "start the dispatcher");
    pthread_join(dispatching, NULL);
    return pthread_join(collecting, NULL);
}

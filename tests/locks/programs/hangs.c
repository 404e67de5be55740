// Plays the scenes that its arguments name, each in a process of its own. In most, threads hang.
// Once they all sleep the process prints its scene and pid and, after a while or with -w at the end
// of its input, exits over their heads.
#define _GNU_SOURCE
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROUTINE __attribute__((noipa)) static void *

enum { LINGER_US = 250000 };

pthread_mutex_t forks[3], a, b;
pthread_rwlock_t table;
static pthread_cond_t never;
static pthread_barrier_t all;
static pthread_t threads[3];
static int is_together;

static int all_others_sleep(void)
{
    glob_t tasks;
    glob("/proc/self/task/*/syscall", 0, NULL, &tasks);
    size_t asleep = 0;
    for (size_t i = 0; i < tasks.gl_pathc; i++) {
        FILE *file = fopen(tasks.gl_pathv[i], "r");
        int call = 0;
        unsigned long operation = 0;
        /* The recorder's own waits are on shared futexes, with the operation 0. */
        if (file && fscanf(file, "%d %*x %lx", &call, &operation) == 2)
            asleep += call == SYS_pause || (call == SYS_futex && operation);
        if (file)
            fclose(file);
    }
    const int result = asleep + 1 == tasks.gl_pathc;
    globfree(&tasks);
    return result;
}

static void settle(void)
{
    for (int times = 0; times < 3; usleep(2000))
        times = all_others_sleep() ? times + 1 : 0;
}

static pthread_t start(void *(*routine)(void *), void *argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, routine, argument);
    return thread;
}

static void start_together(int count, void *(*routine)(void *))
{
    is_together = 1;
    pthread_barrier_init(&all, NULL, count + 1);
    for (long i = 0; i < count; i++)
        threads[i] = start(routine, (void *)i);
    pthread_barrier_wait(&all);
}

ROUTINE take(void *mutex)
{
    pthread_mutex_lock(mutex);
    return NULL;
}

ROUTINE keep(void *mutex)
{
    pthread_mutex_lock(mutex);
    pause();
    return NULL;
}

ROUTINE dine(void *seat)
{
    pthread_mutex_lock(&forks[(long)seat]);
    pthread_barrier_wait(&all);
    pthread_mutex_lock(&forks[((long)seat + 1) % 3]);
    return NULL;
}

static void ring(void)
{
    start_together(3, dine);
    settle();
    start(take, &forks[1]);
}

ROUTINE cross(void *second)
{
    pthread_mutex_lock(second ? &b : &a);
    if (is_together)
        pthread_barrier_wait(&all);
    pthread_mutex_lock(second ? &a : &b);
    pthread_mutex_unlock(&a);
    pthread_mutex_unlock(&b);
    return NULL;
}

ROUTINE relock(void *unused)
{
    pthread_mutex_lock(&a);
    pthread_mutex_lock(&a);
    return unused;
}

static void self(void)
{
    start(relock, NULL);
}

ROUTINE read_then_write(void *unused)
{
    pthread_rwlock_rdlock(&table);
    pthread_rwlock_wrlock(&table);
    return unused;
}

static void upgrade(void)
{
    start(read_then_write, NULL);
}

ROUTINE write_table(void *unused)
{
    pthread_rwlock_wrlock(&table);
    return unused;
}

ROUTINE read_twice(void *unused)
{
    pthread_rwlock_rdlock(&table);
    pthread_barrier_wait(&all);
    pthread_barrier_wait(&all);
    pthread_rwlock_rdlock(&table);
    return unused;
}

static void writer_between_reads(void)
{
    table = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    start_together(1, read_twice);
    start(write_table, NULL);
    settle();
    pthread_barrier_wait(&all);
}

static void abandoned(void)
{
    pthread_detach(start(take, &a));
    settle();
    start(take, &a);
}

static void cancelled(void)
{
    const pthread_t holder = start(keep, &a);
    settle();
    pthread_cancel(holder);
    pthread_join(holder, NULL);
    start(take, &a);
}

ROUTINE join_next(void *seat)
{
    pthread_barrier_wait(&all);
    pthread_join(threads[((long)seat + 1) % 3], NULL);
    return NULL;
}

static void joins(void)
{
    start_together(3, join_next);
}

ROUTINE join_taker(void *unused)
{
    pthread_mutex_lock(&a);
    pthread_join(start(take, &a), NULL);
    return unused;
}

static void join_under_lock(void)
{
    start(join_taker, NULL);
}

ROUTINE wait_with_both(void *unused)
{
    pthread_mutex_lock(&a);
    pthread_mutex_lock(&b);
    pthread_cond_wait(&never, &b);
    return unused;
}

static void monitor(void)
{
    start(wait_with_both, NULL);
    settle();
    start(cross, &b);
}

static void take_in_child(pthread_mutex_t *mutex)
{
    if (fork() != 0) {
        wait(NULL);
        _exit(0);
    }
    start(take, mutex);
}

static void forked(void)
{
    start(keep, &a);
    settle();
    take_in_child(&a);
}

static void forked_on_heap(void)
{
    pthread_mutex_t *mutex = calloc(1, sizeof *mutex);
    pthread_mutex_lock(mutex);
    if (fork() != 0) {
        pthread_mutex_unlock(mutex);
        wait(NULL);
        _exit(0);
    }
    start(take, mutex);
}

static void on_signal(int number)
{
    pthread_mutex_lock(&b);
    pthread_mutex_unlock(&b);
    (void)number;
}

static void signalled(void)
{
    signal(SIGUSR1, on_signal);
    const pthread_t thread = start(relock, NULL);
    settle();
    pthread_kill(thread, SIGUSR1);
}

ROUTINE relock_for_a_while(void *unused)
{
    pthread_mutex_lock(&a);
    pthread_mutex_timedlock(&a, &(struct timespec){.tv_sec = time(NULL) + 1000});
    return unused;
}

static void timed(void)
{
    start(relock_for_a_while, NULL);
}

static void slow_holder(void)
{
    start(keep, &a);
    settle();
    start(take, &a);
}

static void robust(void)
{
    pthread_mutexattr_t attributes = {0};
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&a, &attributes);
    pthread_join(start(take, &a), NULL);
    start(keep, &a);
}

static void shared_memory(void)
{
    pthread_mutex_t *mutex =
        mmap(NULL, sizeof *mutex, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t attributes = {0};
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(mutex, &attributes);
    pthread_mutex_lock(mutex);
    take_in_child(mutex);
    /* settle() takes this wait for the recorder's. glibc's mutex is 2 once it has a waiter. */
    while (__atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) != 2)
        usleep(1000);
    usleep(LINGER_US);
    printf("shared_memory %d\n", getpid());
    exit(0);
}

static void warned_of(void)
{
    pthread_join(start(cross, NULL), NULL);
    pthread_join(start(cross, &b), NULL);
    start_together(2, cross);
}

#define SCENE(name) \
    {               \
#name, name \
    }
static const struct {
    const char *name;
    void (*play)(void);
} scenes[] = {
    SCENE(ring),           SCENE(self),      SCENE(upgrade),         SCENE(writer_between_reads),
    SCENE(abandoned),      SCENE(cancelled), SCENE(join_under_lock), SCENE(joins),
    SCENE(monitor),        SCENE(forked),    SCENE(signalled),       SCENE(warned_of),
    SCENE(timed),          SCENE(robust),    SCENE(slow_holder),     SCENE(shared_memory),
    SCENE(forked_on_heap),
};

int main(int count, char **arguments)
{
    const int with_input = strcmp(arguments[1], "-w") == 0;
    for (int i = 1; i < count; i++) {
        for (size_t j = 0; j < sizeof scenes / sizeof *scenes; j++) {
            if (strcmp(arguments[i], scenes[j].name) != 0 || (!with_input && fork() != 0))
                continue;
            scenes[j].play();
            settle();
            printf("%s %d\n", scenes[j].name, getpid());
            fflush(stdout);
            exit(with_input ? getchar() != EOF : usleep(LINGER_US));
        }
    }
    while (wait(NULL) > 0)
        continue;
}

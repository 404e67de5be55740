// usage: cycles [in-turn] SCENE
//
// Threads take locks in a circle, but at different times, so that a plain run most likely ends.
// With "in-turn", and in the scenes "flag" and "join", they never can take them at once.
// build: gcc -O1 -g -pthread $SRC -o $OUT
#define _GNU_SOURCE
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { ACCOUNTS = 6 };

static pthread_mutex_t locks[ACCOUNTS], *shared;
static pthread_rwlock_t tables[3];
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static _Atomic long finished;
static const char *scene;
static long threads = 2, is_in_turn;

static int is(const char *name)
{
    return strcmp(scene, name) == 0;
}

static void take_both(pthread_mutex_t *first, pthread_mutex_t *second)
{
    pthread_mutex_lock(first);
    pthread_mutex_lock(second);
    pthread_mutex_unlock(second);
    pthread_mutex_unlock(first);
}

static void read_then_write(pthread_rwlock_t *first, pthread_rwlock_t *second)
{
    pthread_rwlock_rdlock(first);
    pthread_rwlock_wrlock(second);
    pthread_rwlock_unlock(second);
    pthread_rwlock_unlock(first);
}

static void mix(long turn)
{
    turn ? pthread_rwlock_wrlock(tables) : pthread_mutex_lock(locks);
    turn ? pthread_mutex_lock(locks) : pthread_rwlock_rdlock(tables);
    pthread_mutex_unlock(locks);
    pthread_rwlock_unlock(tables);
}

/* The wait takes the outer lock again while the inner one is held. */
static void wait_inside(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    pthread_mutex_lock(&locks[0]);
    pthread_mutex_lock(&locks[1]);
    pthread_cond_timedwait(&never, &locks[0], &now);
    pthread_mutex_unlock(&locks[1]);
    pthread_mutex_unlock(&locks[0]);
}

/* It gives up waiting, so that steering can bring the threads together. */
static void await_turn(long turn)
{
    for (int naps = 0; finished < turn && (naps < 100 || is_in_turn); naps++)
        usleep(1000);
}

static void *work(void *number)
{
    const long turn = (long)number, next = (turn + 1) % threads;
    await_turn(turn);
    if (is("passing") && turn)
        take_both(&locks[0], &locks[2]);
    if (is("rwlocks") || is("three-rwlocks"))
        read_then_write(&tables[turn], &tables[next]);
    else if (is("mixed"))
        mix(turn);
    else if (is("condition") && !turn)
        wait_inside();
    else if (is("condition"))
        take_both(&locks[0], &locks[1]);
    else if (is("accounts"))
        for (long i = 1; i < ACCOUNTS; i++)
            take_both(&locks[turn ? i : 0], &locks[turn ? 0 : i]);
    else
        take_both(&locks[turn], &locks[next]);
    finished++;
    return NULL;
}

static void between_processes(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    shared = mmap(NULL, sizeof locks, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutex_init(&shared[0], &attributes);
    pthread_mutex_init(&shared[1], &attributes);
    const int is_child = fork() == 0;
    for (int naps = 0; is_child && (naps < 100 || is_in_turn) && !*(volatile char *)&shared[2];
         naps++)
        usleep(1000);
    take_both(&shared[is_child], &shared[!is_child]);
    *(volatile char *)&shared[2] = 1;
    wait(NULL);
}

int main(int argc, char **argv)
{
    scene = argv[argc - 1];
    is_in_turn = argc > 2 || is("flag");
    if (is("processes"))
        return between_processes(), 0;
    threads += strncmp(scene, "three", 5) == 0;
    pthread_t workers[3];
    for (long i = 0; i < threads; i++) {
        pthread_create(&workers[i], NULL, work, (void *)i);
        if (is("join"))
            pthread_join(workers[i], NULL);
    }
    for (long i = 0; i < threads && !is("join"); i++)
        pthread_join(workers[i], NULL);
    return 0;
}

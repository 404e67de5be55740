/* Locks of the program's own, for --lock-at: own_locks KIND SCENARIO. Each KIND has the functions
 * KIND_take and KIND_give. A scenario that hangs prints "hung" first. */
#define _GNU_SOURCE
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noipa))

enum { HOLD_US = 50000, ROUNDS = 100 };

typedef struct {
    atomic_int word, takers;
    pthread_mutex_t mutex;
    sem_t semaphore;
} Lock;

static inline __attribute__((always_inline)) void spin(Lock *lock)
{
    lock->takers++;
    while (atomic_exchange(&lock->word, 1))
        sched_yield();
}

APART void spin_take(Lock *lock)
{
    spin(lock);
}

APART void spin_give(Lock *lock)
{
    lock->word = 0;
}

APART int spin_try(Lock *lock)
{
    return atomic_exchange(&lock->word, 1) ? -1 : 0;
}

APART void futex_take(Lock *lock)
{
    lock->takers++;
    for (int state = 1; atomic_fetch_or(&lock->word, state) & 1; state = 3)
        if (atomic_fetch_or(&lock->word, 2) & 1)
            syscall(SYS_futex, &lock->word, FUTEX_WAIT, 3, NULL);
}

APART void futex_give(Lock *lock)
{
    if (atomic_exchange(&lock->word, 0) & 2)
        syscall(SYS_futex, &lock->word, FUTEX_WAKE, 1);
}

APART void back_off_and_wake(Lock *lock)
{
    usleep(1);
    lock->word = 0;
    syscall(SYS_futex, &lock->word, FUTEX_WAKE, 1);
}

/* The next five end in tail jumps. */
APART void give_after_sleep(Lock *lock)
{
    back_off_and_wake(lock);
}

APART void mutex_take(Lock *lock)
{
    lock->takers++;
    pthread_mutex_lock(&lock->mutex);
}

APART void mutex_give(Lock *lock)
{
    pthread_mutex_unlock(&lock->mutex);
}

APART void semaphore_take(Lock *lock)
{
    lock->takers++;
    sem_wait(&lock->semaphore);
}

APART void semaphore_give(Lock *lock)
{
    sem_post(&lock->semaphore);
}

static const struct {
    const char *name;
    void (*take)(Lock *), (*give)(Lock *);
} kinds[] = {{"spin", spin_take, spin_give},
             {"futex", futex_take, futex_give},
             {"mutex", mutex_take, mutex_give},
             {"semaphore", semaphore_take, semaphore_give}},
  *kind = kinds;

Lock first_lock, second_lock;

static Lock *initialise(Lock *lock)
{
    pthread_mutexattr_t shared;
    pthread_mutexattr_init(&shared);
    pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&lock->mutex, &shared);
    sem_init(&lock->semaphore, 1, 1);
    return lock;
}

static pthread_t start(void *(*routine)(void *), void *argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, routine, argument);
    return thread;
}

APART void *waiter(void *lock)
{
    kind->take(lock);
    kind->give(lock);
    return NULL;
}

APART void hold_while_awaited(Lock *lock)
{
    while (lock->takers < 2)
        usleep(1000);
    usleep(HOLD_US);
    kind->give(lock);
    __asm__ volatile(""); /* or a tail jump would take this function off the stack */
}

/* One call waits for HOLD_US or more, and ROUNDS + 1 find the lock free. */
static void contend(Lock *lock, int is_forked)
{
    kind->take(lock);
    if (is_forked && fork() == 0)
        _exit(waiter(lock) != NULL);
    const pthread_t thread = is_forked ? 0 : start(waiter, lock);
    hold_while_awaited(lock);
    if (is_forked)
        wait(NULL);
    else
        pthread_join(thread, NULL);
    for (int i = 0; i < ROUNDS; i++)
        waiter(lock);
}

static Lock *other_than(const Lock *lock)
{
    return lock == &first_lock ? &second_lock : &first_lock;
}

APART void *nested(void *outer)
{
    kind->take(outer);
    waiter(other_than(outer));
    kind->give(outer);
    return NULL;
}

/* Never holds both, but the first release has no call. */
APART void *inlined_release(void *lock)
{
    spin_take(lock);
    ((Lock *)lock)->word = 0;
    usleep(HOLD_US);
    return waiter(other_than(lock));
}

/* Never holds both, but the second acquire has no call. */
APART void *inlined_acquire(void *lock)
{
    waiter(other_than(lock));
    usleep(HOLD_US);
    spin(lock);
    spin_give(lock);
    return NULL;
}

/* The first acquire and the last release have calls, and look like one hold. */
APART void *inlined_both(void *lock)
{
    for (int i = 0; i < 3; i++) {
        inlined_release(lock);
        spin(lock);
        spin_give(lock);
        spin(lock);
        spin_give(lock);
        spin_take(lock);
        ((Lock *)lock)->word = 0;
    }
    return inlined_release(lock);
}

APART void *crossing(void *lock)
{
    static atomic_int holders;
    kind->take(lock);
    for (holders++; holders < 2;)
        usleep(1000);
    return waiter(other_than(lock));
}

static void in_turn(void *(*routine)(void *))
{
    pthread_join(start(routine, &first_lock), NULL);
    pthread_join(start(routine, &second_lock), NULL);
}

static void hang(void)
{
    start(crossing, &first_lock);
    start(crossing, &second_lock);
    while (first_lock.takers + second_lock.takers < 4)
        usleep(1000);
    usleep(4 * HOLD_US);
    puts("hung");
}

/* Its callee takes the lock and jumps to the release, so neither is on the stack then. */
APART void take_and_jump(Lock *lock)
{
    futex_take(lock);
    futex_give(lock);
}

APART void jump_twice(Lock *lock)
{
    take_and_jump(lock);
}

APART void back_off(Lock *lock)
{
    futex_take(lock);
    give_after_sleep(lock);
    __asm__ volatile("");
}

static void try_twice(void)
{
    if (spin_try(&first_lock) == 0 && spin_try(&first_lock) != 0)
        spin_give(&first_lock);
}

/* For an attach: makes ROUNDS holds for each line of input, and answers it. */
static void serve(void)
{
    for (char line[64]; puts("ready"), fflush(stdout), fgets(line, sizeof line, stdin);)
        for (int i = 0; i < ROUNDS; i++)
            waiter(&first_lock);
}

int main(int argc, char **argv)
{
    while (argc == 3 && strcmp(kind->name, argv[1]) != 0)
        kind++;
    initialise(&first_lock);
    initialise(&second_lock);
    const char *scenario = argv[2];
    if (strcmp(scenario, "contend") == 0)
        contend(&first_lock, 0);
    else if (strcmp(scenario, "fork") == 0)
        contend(initialise(mmap(NULL, sizeof(Lock), PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_ANONYMOUS, -1, 0)),
                1);
    else if (strcmp(scenario, "orders") == 0)
        in_turn(nested);
    else if (strcmp(scenario, "inlined-release") == 0)
        in_turn(inlined_release);
    else if (strcmp(scenario, "inlined-acquire") == 0)
        in_turn(inlined_acquire);
    else if (strcmp(scenario, "inlined-both") == 0)
        in_turn(inlined_both);
    else if (strcmp(scenario, "hang") == 0)
        hang();
    else if (strcmp(scenario, "jumps") == 0)
        for (int i = 0; i < ROUNDS; i++)
            jump_twice(&first_lock);
    else if (strcmp(scenario, "back-off") == 0)
        back_off(&first_lock);
    else if (strcmp(scenario, "try") == 0)
        try_twice();
    else
        serve();
    return 0;
}

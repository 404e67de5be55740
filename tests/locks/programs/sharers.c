// Obeys its arguments, and then each line of its input, a word at a time. It prints "ok" after each
// line. There are eight views, each a page of memory with one object of every kind, and words act
// on the view that was chosen last:
//   vN               chooses view N
//   anon, private    map new memory, over what the view had; raw does so by syscall()
//   memfd, sysv      map the program's one memfd or System V segment, at a new address
//   file=PATH, shm=NAME, named=NAME    map a file, POSIX shared memory, or a named semaphore
//   readonly=PATH    maps a file that it opens for reading alone
//   protected=PATH   maps a file for reading, and then lets itself write there
//   second           maps the memfd's second page
//   move, unmap, detach, close    mremap, munmap, shmdt, sem_close
//   back             maps private memory where the view was, by a call that replaces nothing
//   init             initialises the objects; robust does so with robust mutexes
//   la, lb, ua, ub   lock and unlock the mutexes a and b; ab and ba take both, and give them up
//   write, spin      take the read-write lock or the spin lock, and give it up
//   wait, signal, down, up, sleep, wake, meet    use the condition, semaphore, futex and barrier
//   wake_private     a futex wake with FUTEX_PRIVATE_FLAG
//   ( ... )          runs in a forked child; join waits for one, and kill kills the last
//   asleep           waits until the last child sleeps in a futex
//   crossed          waits until both mutexes have a waiter
//   undumpable       hides its mappings from other processes of an ordinary user
//   linger           lets more time pass than a robust mutex needs to be handed over
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, ACCESS = PROT_READ | PROT_WRITE, LINGER_US = 600000 };

typedef struct {
    sem_t semaphore; /* first, so that a named one can stand for a view */
    pthread_mutex_t a, b;
    pthread_rwlock_t table;
    pthread_spinlock_t spin;
    pthread_cond_t condition;
    pthread_barrier_t barrier;
    int word;
} Objects;

static Objects *views[8], **view = views;
static pid_t child;
static int memfd = -1;

static void initialise(Objects *objects, int robustness)
{
    pthread_mutexattr_t mutex;
    pthread_mutexattr_init(&mutex);
    pthread_mutexattr_setpshared(&mutex, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&mutex, robustness);
    pthread_mutex_init(&objects->a, &mutex);
    pthread_mutex_init(&objects->b, &mutex);
    pthread_rwlockattr_t table;
    pthread_rwlockattr_init(&table);
    pthread_rwlockattr_setpshared(&table, PTHREAD_PROCESS_SHARED);
    pthread_rwlock_init(&objects->table, &table);
    pthread_spin_init(&objects->spin, PTHREAD_PROCESS_SHARED);
    pthread_condattr_t condition;
    pthread_condattr_init(&condition);
    pthread_condattr_setpshared(&condition, PTHREAD_PROCESS_SHARED);
    pthread_cond_init(&objects->condition, &condition);
    pthread_barrierattr_t barrier;
    pthread_barrierattr_init(&barrier);
    pthread_barrierattr_setpshared(&barrier, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&objects->barrier, &barrier, 2);
    sem_init(&objects->semaphore, 1, 0);
}

static void *map_file(int fd, off_t offset)
{
    return ftruncate(fd, 2 * PAGE) ? MAP_FAILED : mmap(NULL, PAGE, ACCESS, MAP_SHARED, fd, offset);
}

static void *map_and_close(int fd)
{
    void *page = map_file(fd, 0);
    close(fd);
    return page;
}

static void *map_for_reading(const char *path, int mode)
{
    void *page = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, open(path, mode), 0);
    return mode == O_RDWR && mprotect(page, PAGE, ACCESS) ? MAP_FAILED : page;
}

/* It is marked for removal at once, and can be attached for as long as it is attached anywhere. */
static void *attach_segment(void)
{
    static int segment = -1;
    if (segment < 0)
        segment = shmget(IPC_PRIVATE, PAGE, 0600);
    void *page = shmat(segment, NULL, 0);
    shmctl(segment, IPC_RMID, NULL);
    return page;
}

static void *fresh_page(int flags)
{
    return mmap(*view, PAGE, ACCESS, flags | MAP_ANONYMOUS | (*view ? MAP_FIXED : 0), -1, 0);
}

#define IS(text) (strcmp(word, text) == 0)
#define HAS(text) (strncmp(word, text, sizeof text - 1) == 0 && (value = word + sizeof text - 1))

/* NULL if the word maps nothing. */
static void *map(const char *word)
{
    const char *value;
    if (IS("anon") || IS("private"))
        return fresh_page(IS("anon") ? MAP_SHARED : MAP_PRIVATE);
    if (IS("raw"))
        return (void *)syscall(SYS_mmap, 0L, (long)PAGE, (long)ACCESS,
                               (long)(MAP_SHARED | MAP_ANONYMOUS), -1L, 0L);
    if (IS("back"))
        return mmap(*view, PAGE, ACCESS, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (IS("memfd") || IS("second"))
        return map_file(memfd, IS("second") ? PAGE : 0);
    if (IS("sysv"))
        return attach_segment();
    if (HAS("file="))
        return map_and_close(open(value, O_RDWR | O_CREAT, 0600));
    if (HAS("readonly=") || HAS("protected="))
        return map_for_reading(value, word[0] == 'r' ? O_RDONLY : O_RDWR);
    if (HAS("shm="))
        return map_and_close(shm_open(value, O_RDWR | O_CREAT, 0600));
    if (HAS("named="))
        return (void *)sem_open(value, O_CREAT, 0600, 0) ?: MAP_FAILED;
    if (IS("move"))
        return mremap(*view, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
                      mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    return NULL;
}

static int take(pthread_mutex_t *mutex)
{
    const int error = pthread_mutex_lock(mutex);
    return error == EOWNERDEAD ? pthread_mutex_consistent(mutex) : error;
}

static int take_both(pthread_mutex_t *outer, pthread_mutex_t *inner)
{
    return take(outer) || take(inner) || pthread_mutex_unlock(inner) || pthread_mutex_unlock(outer);
}

static int read_of_child(const char *name, char *text, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", child, name);
    const int fd = open(path, O_RDONLY);
    return read(fd, memset(text, 0, size), size - 1) < 0 || close(fd);
}

/* The wait channel is a function of the kernel's, and "0" while the process runs or is stopped.
 * The shim too sleeps in a futex while it waits for the collector, but always with a timeout. */
static int await_sleep(void)
{
    for (char call[256], channel[64];; usleep(1000)) {
        if (read_of_child("syscall", call, sizeof call) ||
            read_of_child("wchan", channel, sizeof channel))
            return -1;
        unsigned long number, timeout;
        if (sscanf(call, "%lu %*x %*x %*x %lx", &number, &timeout) == 2 && number == SYS_futex &&
            !timeout && strstr(channel, "futex"))
            return 0;
    }
}

/* glibc's mutex is 2 once it has a waiter. */
static int await_waiter(pthread_mutex_t *mutex)
{
    while (__atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) != 2)
        usleep(1000);
    return 0;
}

static long futex(int *word, int operation, int value)
{
    return syscall(SYS_futex, word, operation, value, NULL, NULL, 0);
}

/* Whether it failed. */
static int act(const char *word, Objects *at)
{
    int status = 0;
    if (IS("init") || IS("robust")) {
        initialise(at, IS("robust") ? PTHREAD_MUTEX_ROBUST : PTHREAD_MUTEX_STALLED);
        return 0;
    }
    return IS("la")       ? take(&at->a)
           : IS("lb")     ? take(&at->b)
           : IS("ua")     ? pthread_mutex_unlock(&at->a)
           : IS("ub")     ? pthread_mutex_unlock(&at->b)
           : IS("ab")     ? take_both(&at->a, &at->b)
           : IS("ba")     ? take_both(&at->b, &at->a)
           : IS("write")  ? pthread_rwlock_wrlock(&at->table) || pthread_rwlock_unlock(&at->table)
           : IS("spin")   ? pthread_spin_lock(&at->spin) || pthread_spin_unlock(&at->spin)
           : IS("wait")   ? pthread_cond_wait(&at->condition, &at->a)
           : IS("signal") ? pthread_cond_signal(&at->condition)
           : IS("down")   ? sem_wait(&at->semaphore)
           : IS("up")     ? sem_post(&at->semaphore)
           : IS("sleep")  ? futex(&at->word, FUTEX_WAIT, 0) != 0
           : IS("wake")   ? futex(&at->word, FUTEX_WAKE, 1) != 1
           : IS("wake_private") ? futex(&at->word, FUTEX_WAKE_PRIVATE, 1) != 0
           : IS("meet")         ? pthread_barrier_wait(&at->barrier) > 0
           : IS("unmap")        ? munmap(at, PAGE)
           : IS("detach")       ? shmdt(at)
           : IS("close")        ? sem_close(&at->semaphore)
           : IS("join")         ? wait(&status) < 0 || status
           : IS("kill")         ? kill(child, SIGKILL) || waitpid(child, NULL, 0) < 0
           : IS("asleep")       ? await_sleep()
           : IS("crossed")      ? await_waiter(&at->a) || await_waiter(&at->b)
           : IS("undumpable")   ? prctl(PR_SET_DUMPABLE, 0)
           : IS("linger")       ? usleep(LINGER_US)
                                : 1;
}

static void obey(const char *word)
{
    static int skipped; /* how deep in brackets that a child runs */
    if (skipped) {
        skipped += IS("(") - IS(")");
    } else if (IS("(")) {
        skipped = (child = fork()) != 0;
    } else if (IS(")")) {
        _exit(0);
    } else if (word[0] == 'v') {
        view = &views[atoi(word + 1)];
    } else {
        void *page = map(word);
        if (page ? page == MAP_FAILED : act(word, *view)) {
            perror(word);
            exit(1);
        }
        *view = page ?: *view;
    }
}

int main(int count, char **words)
{
    memfd = memfd_create("objects", 0);
    for (int i = 1; i < count; i++)
        obey(words[i]);
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0; fflush(stdout)) {
        for (char *word = strtok(line, " \n"); word; word = strtok(NULL, " \n"))
            obey(word);
        puts("ok");
    }
}

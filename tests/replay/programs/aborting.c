// usage: aborting waiter|straggler
//
// The main thread aborts while it holds a lock. A waiter is blocked on that lock by then, and a
// straggler has not come to it.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int is_straggler;

static void *work(void *unused)
{
    while (is_straggler)
        pause();
    pthread_mutex_lock(&lock);
    return unused;
}

int main(int argc, char **argv)
{
    enum { HAS_WAITER = 2 };
    is_straggler = strcmp(argv[argc - 1], "straggler") == 0;
    pthread_mutex_lock(&lock);
    pthread_create(&(pthread_t){0}, NULL, work, NULL);
    while (!is_straggler && __atomic_load_n(&lock.__data.__lock, __ATOMIC_SEQ_CST) != HAS_WAITER)
        usleep(1000);
    abort();
}

/* One thread uses 30 ms of CPU time, and then takes a lock. */
#include <pthread.h>
#include <time.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *burn(void *unused)
{
    for (struct timespec used = {0}; used.tv_sec == 0 && used.tv_nsec < 30000000;) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    return unused;
}

int main(void)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, burn, NULL) || pthread_join(thread, NULL);
}

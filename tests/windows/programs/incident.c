/* Two threads deadlock at once. The main thread then takes a lock every millisecond, until its
 * standard input ends. */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

pthread_mutex_t accounts_lock = PTHREAD_MUTEX_INITIALIZER, orders_lock = PTHREAD_MUTEX_INITIALIZER,
                ticks_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold;

static void *bill(void *unused)
{
    pthread_mutex_lock(&accounts_lock);
    pthread_barrier_wait(&both_hold);
    pthread_mutex_lock(&orders_lock);
    return unused;
}

static void *ship(void *unused)
{
    pthread_mutex_lock(&orders_lock);
    pthread_barrier_wait(&both_hold);
    pthread_mutex_lock(&accounts_lock);
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_barrier_init(&both_hold, NULL, 2);
    pthread_create(&thread, NULL, bill, NULL);
    pthread_create(&thread, NULL, ship, NULL);
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 1) == 0) {
        pthread_mutex_lock(&ticks_lock);
        pthread_mutex_unlock(&ticks_lock);
    }
    return 0;
}

/* The main thread hands orders to a worker, one at a time, through a mutex and a condition.
 * It is built without optimisation, so that every function here is a frame in the trace. */
#include <pthread.h>
#include <stdio.h>

enum { ORDERS = 3, NO_ORDER = 0 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int waiting = NO_ORDER;

static void place_order(int order)
{
    pthread_mutex_lock(&lock);
    while (waiting != NO_ORDER)
        pthread_cond_wait(&changed, &lock);
    waiting = order;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
}

static int take_order(void)
{
    pthread_mutex_lock(&lock);
    while (waiting == NO_ORDER)
        pthread_cond_wait(&changed, &lock);
    int order = waiting;
    waiting = NO_ORDER;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    return order;
}

static void *serve_orders(void *unused)
{
    for (int i = 0; i < ORDERS; i++)
        printf("served order %d\n", take_order());
    return unused;
}

int main(void)
{
    pthread_t worker;
    if (pthread_create(&worker, NULL, serve_orders, NULL) != 0) {
        fputs("two-threads: cannot start a thread\n", stderr);
        return 1;
    }
    for (int order = 1; order <= ORDERS; order++)
        place_order(order);
    return pthread_join(worker, NULL);
}

// Ten threads each make one payment, at times that differ from run to run. The account is overdrawn
// only if all three withdrawals take its lock before any deposit does: one order in 120. Given any
// argument, the deposits never come, so that a test need not wait for that order.
#include "jitter.h"

#include <assert.h>
#include <pthread.h>

enum { PAYMENTS = 10, ARRIVAL_US = 10000 };
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int balance = 250;
static _Atomic int created, is_unlucky;

static void *pay(void *amount)
{
    while (created < PAYMENTS) // Else the failure could end the program before main's last step.
        usleep(100);
    do
        usleep(random_below(ARRIVAL_US));
    while (is_unlucky && *(int *)amount > 0);
    pthread_mutex_lock(&lock);
    balance += *(int *)amount;
    assert(balance >= 0);
    pthread_mutex_unlock(&lock);
    return NULL;
}

int main(int argc, char **argv)
{
    is_unlucky = argc > 1 && *argv[1];
    static int amounts[PAYMENTS] = {100, -100, 100, 100, -100, 100, 100, -100, 100, 100};
    pthread_t threads[PAYMENTS];
    for (int i = 0; i < PAYMENTS; i++, created++)
        pthread_create(&threads[i], NULL, pay, &amounts[i]);
    for (int i = 0; i < PAYMENTS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

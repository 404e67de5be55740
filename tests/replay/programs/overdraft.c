// usage: overdraft SEED
//
// Two threads check a balance and then withdraw it, under separate holds of its lock. For one seed
// in a hundred the first is held up between the two, so that both pass the check, and the program
// aborts.
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int balance = 100, seed;

static void *withdraw(void *delay)
{
    usleep(delay ? 2000 : 0);
    pthread_mutex_lock(&lock);
    const int is_covered = balance >= 100;
    pthread_mutex_unlock(&lock);
    if (!is_covered)
        return NULL;
    if (!delay && seed % 100 == 0)
        usleep(20000);
    pthread_mutex_lock(&lock);
    balance -= 100;
    assert(balance >= 0);
    pthread_mutex_unlock(&lock);
    return NULL;
}

int main(int argc, char **argv)
{
    seed = atoi(argv[argc - 1]);
    pthread_t first, second;
    pthread_create(&first, NULL, withdraw, NULL);
    pthread_create(&second, NULL, withdraw, &first);
    pthread_join(first, NULL);
    pthread_join(second, NULL);
    return 0;
}

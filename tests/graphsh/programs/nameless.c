/* One static function, called from two places, that takes a lock. */
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int taken;

__attribute__((noipa)) static int take_lock(void)
{
    pthread_mutex_lock(&lock);
    int count = ++taken;
    pthread_mutex_unlock(&lock);
    return count;
}

int main(void)
{
    int first = take_lock();
    return take_lock() - first - 1;
}

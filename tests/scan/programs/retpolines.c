/* Calls through a pointer, for a compiler to turn into retpolines. */
#include <pthread.h>

pthread_mutex_t hooked_lock = PTHREAD_MUTEX_INITIALIZER;

static int hooked(void)
{
    return pthread_mutex_lock(&hooked_lock) + 1;
}

int (*hook)(void) = hooked;

int calls(void)
{
    return hook() + 1;
}

int jumps(void)
{
    return hook();
}

int main(void)
{
    return 0;
}

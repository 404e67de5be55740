/* Makes a thread before main, and seven that make five each. With an argument it makes one more,
 * and forks. */
#include <pthread.h>
#include <unistd.h>

#define RUN(routine)                                  \
    do {                                              \
        pthread_t thread;                             \
        pthread_create(&thread, NULL, routine, NULL); \
        pthread_join(thread, NULL);                   \
    } while (0)

static void *early(void *unused)
{
    return unused;
}

static void *nested(void *unused)
{
    usleep(1);
    return unused;
}

static void *spare(void *unused)
{
    usleep(2);
    return unused;
}

static void *pooled(void *unused)
{
    for (int i = 0; i < 5; i++)
        RUN(nested);
    return unused;
}

__attribute__((constructor)) static void begin(void)
{
    RUN(early);
}

int main(int argc, char **argv)
{
    for (int i = 0; i < 7; i++)
        RUN(pooled);
    if (argc < 2)
        return 0;
    RUN(spare);
    return fork() < 0 && *argv;
}

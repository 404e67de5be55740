/* What the functions that driver.c calls have in common. */
#include <pthread.h>

#define SUBJECT __attribute__((noinline))
#define LOCK() (pthread_mutex_lock(&mutex), (void)pthread_mutex_unlock(&mutex))

extern pthread_mutex_t mutex;
extern volatile unsigned sink;
extern volatile int noise;

/* Three threads run `routine`, which makes one more each time. -DUSE=N gives the routine's address
 * a further use, by which it may run any number of times. -DPOINTER=N makes a thread by a pointer.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

typedef void *Routine(void *);
typedef int Create(pthread_t *, const pthread_attr_t *, Routine *, void *);

static pthread_t thread;
static Routine *volatile stored;

static void *nested(void *unused)
{
    return unused;
}

static void *routine(void *unused)
{
    pthread_create(&thread, NULL, nested, NULL);
    return unused;
}

static void call_stored(int number)
{
    stored(&number);
}

int main(int argc, char **argv)
{
    for (int i = 0; i < 3; i++) {
#if USE == 1
        signal(SIGUSR1, (void (*)(int))(void (*)(void))routine);
#elif USE == 2
        stored = routine;
#endif
        pthread_create(&thread, NULL, routine, USE == 3 ? (void *)routine : NULL);
    }
    signal(SIGUSR2, call_stored);
#if POINTER
    Create *volatile create = POINTER == 1 ? pthread_create : dlsym(NULL, "pthread_create");
    create(&thread, NULL, nested, NULL);
#endif
    return argc < 0 && *argv;
}

// build: gcc -O2 -g -D_FORTIFY_SOURCE=2 -pthread $SRC -o $OUT
/* Static functions with calls inlined into them. With an argument, it works once for each line of
 * its input. */
#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>

#define INLINED static inline __attribute__((always_inline))

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile size_t wanted = 1;

INLINED void inner(void)
{
    pthread_mutex_lock(&ledger_lock); /* the lock */
    pthread_mutex_unlock(&ledger_lock);
}

INLINED void middle(void)
{
    inner(); /* first inner */
    inner(); /* second inner */
}

static __attribute__((noipa)) long handle(void)
{
    char byte[4];
    middle();                             /* the middle */
    return recv(-1, byte, wanted, 0) + 1; /* the receive */
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc == 1)
        return handle() != 0; /* the handle */
    for (puts("ready"); fflush(stdout) == 0 && getchar() == '\n'; puts("done"))
        handle();
    return 0;
}

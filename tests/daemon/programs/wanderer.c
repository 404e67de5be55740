// Takes a lock at the end of each of COUNT paths through 40 calls, which SEED chooses.
// build: gcc -O0 -g -pthread $SRC -o $OUT
#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void descend(unsigned long path, int depth)
{
    if (depth == 0) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    } else if (path & 1) {
        descend(path >> 1, depth - 1);
    } else {
        descend(path / 2, depth - 1);
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    srand48(atol(argv[1]));
    for (long count = atol(argv[2]); count > 0; count--) {
        const unsigned long high = (unsigned long)lrand48() << 31;
        descend(high | (unsigned long)lrand48(), 40);
    }
    return 0;
}

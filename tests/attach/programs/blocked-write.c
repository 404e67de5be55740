// Blocks in one write on a second thread, as the case "write" of blocked-calls.c does on the first.
// build: musl-gcc -O2 -static $SRC -o $OUT
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static unsigned words[1 << 18];

static void *write_words(void *fd)
{
    for (unsigned i = 0; i < sizeof words / sizeof *words; i++)
        words[i] = i;
    printf("%d\n", getpid());
    fflush(stdout);
    printf("returned %zd\n", write(atoi(fd), words, sizeof words));
    return NULL;
}

int main(__attribute__((unused)) int count, char **arguments)
{
    pthread_t thread;
    pthread_create(&thread, NULL, write_words, arguments[2]);
    return pthread_join(thread, NULL);
}

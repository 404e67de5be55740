// usage: wayward HOW
//
// A worker and then the main thread take a lock. With any HOW but "usual" the worker does something
// else. The program always prints "done" and exits with 7.
// build: gcc -O0 -g -pthread $SRC -o $OUT
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int has_worked;
static int ending[2];
static const char *how;

static int is(const char *word)
{
    return strcmp(how, word) == 0;
}

static void usual_path(pthread_mutex_t *lock)
{
    pthread_mutex_lock(lock);
    pthread_mutex_unlock(lock);
}

static void other_path(void)
{
    pthread_mutex_lock(&first);
    pthread_mutex_unlock(&first);
}

static void *work(void *unused)
{
    usual_path(&first);
    if (is("stuck") || is("short")) {
        has_worked = 1;
        if (is("stuck"))
            (void)!read(ending[0], &(char){0}, 1);
        return unused;
    }
    if (is("call"))
        other_path();
    usual_path(is("object") ? &second : &first);
    if (is("extra"))
        other_path();
    has_worked = 1;
    return unused;
}

int main(int argc, char **argv)
{
    how = argv[argc - 1];
    if (pipe(ending) != 0)
        return 1;
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
    while (!has_worked)
        usleep(1000);
    puts("waiting");
    fflush(stdout);
    usual_path(&first);
    close(ending[1]);
    pthread_join(worker, NULL);
    puts("done");
    return 7;
}

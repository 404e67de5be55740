/* Built stripped. Writes from a static function that lies just past an exported one, then waits in
 * two threads until its standard input ends. */
#include <pthread.h>
#include <unistd.h>

static volatile ssize_t result;

__attribute__((noinline)) void neighbour(void)
{
    result = 0;
}

__attribute__((noinline)) static void hidden(void)
{
    result = write(STDOUT_FILENO, "ready\n", 6);
}

void *work(void *unused)
{
    char byte;
    hidden();
    result = read(STDIN_FILENO, &byte, 1);
    return unused;
}

int main(void)
{
    pthread_t thread;
    neighbour();
    pthread_create(&thread, NULL, work, NULL);
    return pthread_join(thread, NULL);
}

// usage: pausing [pause]
//
// A child and then its parent take a shared lock. With an argument the child stops before it does,
// and the parent continues it only after it has had the lock itself.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void pass(pthread_mutex_t *lock)
{
    pthread_mutex_lock(lock);
    pthread_mutex_unlock(lock);
}

int main(int argc, char **argv)
{
    (void)argv;
    pthread_mutex_t *lock =
        mmap(NULL, sizeof *lock, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t shared;
    pthread_mutexattr_init(&shared);
    pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(lock, &shared);
    const pid_t child = fork();
    if (child == 0) {
        if (argc > 1)
            raise(SIGSTOP);
        pass(lock);
        _exit(0);
    }
    int status;
    waitpid(child, &status, WUNTRACED);
    pass(lock);
    if (WIFSTOPPED(status)) {
        kill(child, SIGCONT);
        waitpid(child, NULL, 0);
    }
    puts("done");
    return 0;
}

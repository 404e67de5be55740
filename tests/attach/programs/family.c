/* family PORT HOW: processes that each take a lock when SIGUSR1 comes.
 * Each prints its role and pid when it is ready, and "locked" after each signal.
 *
 * tree:  a parent that listens on 127.0.0.1, a child that has closed the socket, and that one's
 *        child. At the signal the child forks one more, which takes the lock too.
 * ipv6:  one process that listens on ::1.
 * ipv4:  one process that listens on 127.0.0.1, beside any others, by SO_REUSEPORT. */
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t family_lock = PTHREAD_MUTEX_INITIALIZER;

static void take_lock(void)
{
    pthread_mutex_lock(&family_lock);
    pthread_mutex_unlock(&family_lock);
}

static int listen_on(int family, uint16_t port)
{
    const struct sockaddr_in four = {AF_INET, htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const struct sockaddr_in6 six = {AF_INET6, htons(port), 0, IN6ADDR_LOOPBACK_INIT};
    const int fd = socket(family, SOCK_STREAM, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){1}, sizeof(int));
    if (bind(fd, family == AF_INET ? (void *)&four : (void *)&six, sizeof six) || listen(fd, 1))
        exit(1);
    return fd;
}

static void serve(const char *role, const sigset_t *signals)
{
    dprintf(STDOUT_FILENO, "%s %d\n", role, getpid());
    for (int number; sigwait(signals, &number) == 0;) {
        take_lock();
        const pid_t latecomer = strcmp(role, "child") == 0 ? fork() : -1;
        if (latecomer == 0) {
            take_lock();
            _exit(0);
        }
        if (latecomer > 0)
            waitpid(latecomer, NULL, 0);
        dprintf(STDOUT_FILENO, "locked\n");
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    const int listener = listen_on(strcmp(argv[2], "ipv6") ? AF_INET : AF_INET6, atoi(argv[1]));
    if (strcmp(argv[2], "tree") == 0 && fork() == 0) {
        close(listener);
        serve(fork() ? "child" : "grandchild", &signals);
    }
    serve("parent", &signals);
}

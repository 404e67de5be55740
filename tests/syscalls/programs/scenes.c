/* Makes known system calls. Its argument names the scene. */
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/sendfile.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline, noclone))

static int ends[2];

static void await_input(void)
{
    puts("ready");
    fflush(stdout);
    getchar();
}

APART static void *echo(void *unused)
{
    char byte;
    assert(read(ends[1], &byte, 1) == 1 && write(ends[1], &byte, 1) == 1);
    return unused;
}

/* A thread, a forked child and an executed one each echo a byte. */
static void family(char **words)
{
    pthread_t thread;
    int status;
    char byte = 'x', number[16];
    assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    assert(pthread_create(&thread, NULL, echo, NULL) == 0);
    assert(write(ends[0], &byte, 1) == 1 && read(ends[0], &byte, 1) == 1);
    pthread_join(thread, NULL);
    sprintf(number, "%d", ends[1]);
    for (int executes = 0; executes < 2; executes++) {
        const pid_t child = fork();
        if (child == 0 && executes)
            execl(words[0], words[0], "echo", number, NULL);
        if (child == 0)
            _exit(echo(NULL) ? 1 : 7);
        assert(write(ends[0], &byte, 1) == 1 && read(ends[0], &byte, 1) == 1);
        assert(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7);
    }
}

static void channels(const char *path)
{
    char text[16];
    eventfd_t count;
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int counter = eventfd(0, 0), file = open(path, O_RDONLY);
    const int receiver = socket(AF_INET, SOCK_DGRAM, 0), sender = socket(AF_INET, SOCK_DGRAM, 0);
    assert(eventfd_write(counter, 1) == 0 && eventfd_read(counter, &count) == 0);
    assert(pipe(ends) == 0 && write(ends[1], "abc", 3) == 3 && read(ends[0], text, 9) == 3);
    assert(bind(receiver, (void *)&address, sizeof address) == 0);
    getsockname(receiver, (void *)&address, &(socklen_t){sizeof address});
    assert(sendto(sender, "hello", 5, 0, (void *)&address, sizeof address) == 5);
    assert(recvfrom(receiver, text, 9, 0, (void *)&address, &(socklen_t){sizeof address}) == 5);
    assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    assert(sendfile(ends[0], file, NULL, 7) == 7 && read(ends[1], text, 9) == 7);
    assert(read(file, text, 2) == 2 && read(999, text, 1) == -1);
    fsync(file);
}

APART static void on_alarm(int number)
{
    assert(write(ends[0], "x", 1) == 1 && number == SIGALRM);
}

static void count_alarm(int number)
{
    static int count;
    if (++count == 3)
        on_alarm(number);
}

APART static void signals(void)
{
    char byte;
    assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_alarm, .sa_flags = SA_RESTART}, 0);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    assert(read(ends[1], &byte, 1) == 1);
    assert(sleep(100) > 0);
}

APART static void storm(int count)
{
    const int counter = eventfd(0, 0);
    for (int i = 0; i < count; i++)
        assert(eventfd_write(counter, 1) == 0);
}

int main(int count, char **words)
{
    const char *scene = words[1];
    if (strcmp(scene, "echo") == 0) {
        ends[1] = atoi(words[2]);
        return echo(NULL) ? 1 : 7;
    }
    await_input();
    if (strcmp(scene, "family") == 0)
        family(words);
    else if (strcmp(scene, "channels") == 0)
        channels(words[0]);
    else if (strcmp(scene, "signals") == 0)
        signals();
    else if (count > 2)
        storm(atoi(words[2]));
    await_input();
    return 0;
}

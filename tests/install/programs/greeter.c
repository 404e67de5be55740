// A server that answers one request, from a client that it forks.
#include <arpa/inet.h>
#include <assert.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t guests_lock = PTHREAD_MUTEX_INITIALIZER;
static int guests;

__attribute__((noipa)) void count_guest(void)
{
    pthread_mutex_lock(&guests_lock);
    guests++;
    pthread_mutex_unlock(&guests_lock);
}

__attribute__((noipa)) void greet(int fd)
{
    count_guest();
    assert(write(fd, "hello", 5) == 5);
}

__attribute__((noipa)) void serve(int fd)
{
    char name[8];
    while (read(fd, name, sizeof name) > 0)
        greet(fd);
}

int main(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    assert(bind(listener, (void *)&address, size) == 0 && listen(listener, 1) == 0);
    assert(getsockname(listener, (void *)&address, &size) == 0);
    if (fork() == 0) {
        char answer[8];
        const int fd = socket(AF_INET, SOCK_STREAM, 0);
        assert(connect(fd, (void *)&address, size) == 0 && write(fd, "Jo", 2) == 2);
        return read(fd, answer, sizeof answer) != 5;
    }
    int status;
    serve(accept(listener, NULL, NULL));
    return wait(&status) < 0 || status != 0;
}

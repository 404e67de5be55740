// Serves four requests on a socket, each on a thread of its own, one after another. Each request
// takes a static mutex, an initialised one, and a std::mutex of its own. All of the last lie at one
// address, as an allocator would put them.
#include <arpa/inet.h>
#include <mutex>
#include <new>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

enum { REQUESTS = 4 };

std::mutex global;

#define APART extern "C" __attribute__((noipa))

APART pthread_mutex_t *make_initialised()
{
    auto *mutex = new pthread_mutex_t;
    pthread_mutex_init(mutex, nullptr);
    return mutex;
}

APART void use_own(void *memory)
{
    auto *own = new (memory) std::mutex;
    own->lock();
    own->unlock();
    own->~mutex();
}

APART void serve(int socket, void *memory, pthread_mutex_t *initialised)
{
    char bytes[8];
    if (read(socket, bytes, sizeof bytes) <= 0)
        _exit(1);
    global.lock();
    global.unlock();
    pthread_mutex_lock(initialised);
    pthread_mutex_unlock(initialised);
    use_own(memory);
    if (write(socket, "ok", 2) != 2)
        _exit(1);
}

static int ask(const sockaddr_in &address)
{
    for (int i = 0; i < REQUESTS; i++) {
        char bytes[8];
        const int own = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(own, (const sockaddr *)&address, sizeof address) || write(own, "get", 3) != 3 ||
            read(own, bytes, sizeof bytes) != 2)
            return 1;
    }
    return 0;
}

int main()
{
    sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    socklen_t size = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (sockaddr *)&address, size) || listen(listener, 1) ||
        getsockname(listener, (sockaddr *)&address, &size))
        return 1;
    if (fork() == 0)
        _exit(ask(address));
    void *memory = operator new(sizeof(std::mutex));
    pthread_mutex_t *initialised = make_initialised();
    for (int i = 0; i < REQUESTS; i++)
        std::thread(serve, accept(listener, nullptr, nullptr), memory, initialised).join();
    int status = 0;
    return wait(&status) < 0 || status;
}

// Listens, and once it has read a line, takes a lock beneath frames of many kinds.
// build: g++ -O2 -g -pthread $SRC -o $OUT
#include <alloca.h>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <netinet/in.h>
#include <string>
#include <sys/socket.h>
#include <thread>
#include <unistd.h>

#define FRAME extern "C" __attribute__((noinline, noipa))

static std::mutex mutex;

FRAME void innermost(void *)
{
    const std::lock_guard<std::mutex> held(mutex);
}

FRAME int called_by_libc(const void *, const void *)
{
    innermost(nullptr);
    return 0;
}

FRAME void with_frame_pointer(size_t bytes)
{
    qsort(alloca(bytes), 2, 1, called_by_libc);
}

FRAME size_t with_cleanup(size_t bytes)
{
    const std::string text(bytes, 'x');
    with_frame_pointer(bytes);
    return text.size();
}

FRAME void never_returns()
{
    std::thread(with_cleanup, 100).join();
    with_cleanup(100);
    puts("done");
    fflush(stdout);
    _exit(getchar() != EOF);
}

FRAME void ends_in_a_call()
{
    never_returns();
    __builtin_unreachable();
}

int main()
{
    sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (sockaddr *)&address, sizeof address) || listen(listener, 1))
        return 1;
    puts("listening");
    fflush(stdout);
    getchar();
    ends_in_a_call();
}

// Five threads in a vector, which grows on the way, and one that replaces the whole program.
#include <mutex>
#include <thread>
#include <unistd.h>
#include <vector>

static std::mutex mutex;

static void serve()
{
    const std::lock_guard<std::mutex> guard(mutex);
    getpid();
}

static void replace()
{
    _exit(execl("/bin/true", "true", nullptr));
}

int main()
{
    std::vector<std::thread> pool;
    for (int i = 0; i < 5; i++)
        pool.emplace_back(serve);
    for (std::thread &thread : pool)
        thread.join();
    std::thread(replace).join();
}

// usage: endings LINGERS
//
// Prints what threads did that end in unusual ways. One is cancelled in a condition wait, one waits
// for good, and the main one times out in libstdc++. Unless LINGERS is 1, it then exits without
// waiting for a detached thread.
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

static void say_and_unlock(void *)
{
    std::printf("cancelled, %s\n", mutex.__data.__owner == gettid() ? "holding" : "not holding");
    pthread_mutex_unlock(&mutex);
}

static void *wait_for_good(void *)
{
    pthread_mutex_lock(&mutex);
    pthread_cleanup_push(say_and_unlock, nullptr);
    for (;;)
        pthread_cond_wait(&never, &mutex);
    pthread_cleanup_pop(false);
}

int main(int, char **argv)
{
    pthread_t cancelled, left;
    pthread_create(&cancelled, nullptr, wait_for_good, nullptr);
    pthread_cancel(cancelled);
    pthread_join(cancelled, nullptr);
    pthread_create(&left, nullptr, wait_for_good, nullptr);

    std::mutex own;
    std::condition_variable quiet;
    std::unique_lock<std::mutex> hold(own);
    const auto status = quiet.wait_for(hold, std::chrono::milliseconds(30));
    std::puts(status == std::cv_status::timeout ? "timed out" : "woken");

    const bool lingers = std::atoi(argv[1]);
    static volatile bool has_spoken;
    std::thread([] {
        usleep(50000);
        std::puts("detached");
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
        has_spoken = true;
    }).detach();
    while (lingers && !has_spoken)
        usleep(1000);
}

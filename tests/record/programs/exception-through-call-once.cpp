// Throws C++ exceptions out through pthread_once and leaves a thread by pthread_exit, with
// destructors that lock on the way. A recording must show probe_lock 4 times under load_settings,
// 4 times directly under main and once under leave_early.
// probe_lock: 9
// build: g++ -O2 -g -pthread $SRC -o $OUT -ldl
#include <mutex>
#include <pthread.h>
#include <stdexcept>
#include <stdio.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noipa))
#define KEEP_FRAME() __asm__ volatile("" ::: "memory") // stops the call above becoming a jump
#define CHECK(x)                                               \
    do {                                                       \
        if (!(x)) {                                            \
            dprintf(1, "line %d: %s: FAILED\n", __LINE__, #x); \
            _exit(1);                                          \
        }                                                      \
    } while (0)

static pthread_mutex_t probe_mutex = PTHREAD_MUTEX_INITIALIZER;
static int probe_count;

extern "C" NOINLINE void probe_lock(void)
{
    CHECK(pthread_mutex_lock(&probe_mutex) == 0);
    probe_count++;
    CHECK(pthread_mutex_unlock(&probe_mutex) == 0);
}

struct LocksOnExit {
    __attribute__((always_inline)) ~LocksOnExit()
    {
        probe_lock();
        KEEP_FRAME();
    }
};

static int attempts;

extern "C" NOINLINE void load_settings()
{
    LocksOnExit guard;
    if (++attempts < 4)
        throw std::runtime_error("not yet");
}

extern "C" NOINLINE void *leave_early(void *arg)
{
    LocksOnExit guard;
    pthread_exit(arg);
}

int main()
{
    alarm(60);
    std::once_flag once;
    int caught = 0;
    for (int i = 0; i < 4; i++) {
        try {
            std::call_once(once, load_settings);
        } catch (const std::runtime_error &) {
            caught++;
        }
        probe_lock();
    }
    CHECK(caught == 3 && attempts == 4);

    pthread_t thread;
    void *result;
    CHECK(pthread_create(&thread, nullptr, leave_early, &caught) == 0);
    CHECK(pthread_join(thread, &result) == 0 && result == &caught);
    CHECK(probe_count == 9);
    puts("exception-through-call-once ok");
    return 0;
}

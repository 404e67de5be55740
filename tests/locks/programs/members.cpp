// build: g++ -O2 -s -rdynamic -pthread $SRC -o $OUT
// Takes locks inside objects, and one that only follows an object, until its stdin ends.
#include <cstdio>
#include <memory>
#include <mutex>
#include <poll.h>
#include <pthread.h>

#define APART extern "C" __attribute__((noipa))

namespace shop
{
struct Item {
    virtual ~Item()
    {
    }
};
struct Basket {
    virtual ~Basket()
    {
    }
    long count = 0;
    Item member;
    std::mutex mutex;
};
struct Plain {
    long count = 0;
    std::mutex mutex;
};
} // namespace shop

APART pthread_mutex_t *pool_alloc()
{
    auto *lock = new pthread_mutex_t;
    pthread_mutex_init(lock, nullptr);
    return lock;
}

APART pthread_mutex_t *open_table()
{
    pthread_mutex_t *lock = pool_alloc();
    pthread_mutex_lock(lock);
    pthread_mutex_unlock(lock);
    return lock;
}

APART void keep(void *)
{
}

int main()
{
    auto *basket = new shop::Basket;
    auto plain = std::make_shared<shop::Plain>();
    keep(new shop::Item);
    keep(open_table());
    puts("ready");
    fflush(stdout);
    for (pollfd input = {0, POLLIN, 0}; poll(&input, 1, 5) == 0;) {
        std::lock_guard<std::mutex> first(basket->mutex), second(plain->mutex);
        keep(basket);
    }
}

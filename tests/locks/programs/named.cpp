// Uses one object of each kind of name. With an argument, it also loads and unloads that plugin.
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>

#include <cstdlib>
#include <mutex>

#define APART extern "C" __attribute__((noipa))

struct Queue {
    long length;
    pthread_mutex_t mutex;
    pthread_cond_t filled;
};

struct Base {
    pthread_rwlock_t table_lock;
};

struct Server : Base {
    Queue queues[2][3];
    sem_t slots;
};

pthread_mutex_t plain_lock = PTHREAD_MUTEX_INITIALIZER;
Server server;
namespace store
{
std::mutex wrapped;
}
pthread_mutex_t *pointed_lock, *cursor;
Queue *pointed_queue;

APART void take(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    pthread_mutex_unlock(mutex);
    asm("");
}

APART void use_statics()
{
    static Queue inner;
    take(&plain_lock);
    take(&server.queues[1][2].mutex);
    take(&inner.mutex);
    pthread_cond_signal(&server.queues[0][1].filled);
    pthread_rwlock_rdlock(&server.table_lock);
    pthread_rwlock_unlock(&server.table_lock);
    sem_init(&server.slots, 0, 0);
    sem_post(&server.slots);
    std::lock_guard<std::mutex> guard(store::wrapped);
}

// Each call from a new place has the recorder catch up, so it sees every value of each pointer.
APART void use_pointers()
{
    pointed_lock = new pthread_mutex_t();
    pthread_mutex_lock(pointed_lock);
    pthread_mutex_unlock(pointed_lock);
    pointed_queue = new Queue();
    pthread_mutex_lock(&pointed_queue->mutex);
    pthread_mutex_unlock(&pointed_queue->mutex);
    asm("");
}

APART void move_cursor()
{
    cursor = new pthread_mutex_t();
    pthread_mutex_lock(cursor);
    pthread_mutex_unlock(cursor);
    cursor = new pthread_mutex_t();
    pthread_mutex_lock(cursor);
    pthread_mutex_unlock(cursor);
    asm("");
}

APART void reuse_address()
{
    pthread_mutex_t mutex;
    for (int life = 0; life < 3; life++) {
        pthread_mutex_init(&mutex, nullptr);
        take(&mutex);
        pthread_mutex_destroy(&mutex);
    }
}

// Puts memory of its own where an unloaded plugin's lock was.
APART void outlive_plugin(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    auto *mutex = reinterpret_cast<pthread_mutex_t *(*)()>(dlsym(plugin, "use_plugin"))();
    dlclose(plugin);
    void *page = reinterpret_cast<void *>(reinterpret_cast<size_t>(mutex) & ~size_t(4095));
    if (mmap(page, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE,
             -1, 0) != page)
        abort();
    pthread_mutex_lock(mutex);
    pthread_mutex_unlock(mutex);
    asm("");
}

int main(int argc, char **argv)
{
    use_statics();
    use_pointers();
    move_cursor();
    reuse_address();
    if (argc > 1)
        outlive_plugin(argv[1]);
}

// One thread locks while another, which waits for it, is inside the dynamic loader: first in a
// dl_iterate_phdr callback, then in a constructor run by dlopen. A recording must show
// probe_lock once under each of registry_owner, visit_module and plugin_thread.
// probe_lock: 3
// build: gcc -O2 -g -pthread -DPLUGIN -fPIC -shared $SRC -o $OUT-plugin.so
// build: gcc -O2 -g -pthread -rdynamic $SRC -o $OUT -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noipa))
#define CHECK(x)                                               \
    do {                                                       \
        if (!(x)) {                                            \
            dprintf(1, "line %d: %s: FAILED\n", __LINE__, #x); \
            _exit(1);                                          \
        }                                                      \
    } while (0)

#ifdef PLUGIN

void probe_lock(void);

NOINLINE void *plugin_thread(void *arg)
{
    probe_lock();
    return arg;
}

__attribute__((constructor)) static void plugin_start(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, plugin_thread, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
}

#else

static pthread_mutex_t probe_mutex = PTHREAD_MUTEX_INITIALIZER;
static int probe_count;

NOINLINE void probe_lock(void)
{
    CHECK(pthread_mutex_lock(&probe_mutex) == 0);
    probe_count++;
    CHECK(pthread_mutex_unlock(&probe_mutex) == 0);
}

static pthread_mutex_t registry = PTHREAD_MUTEX_INITIALIZER;
static sem_t registry_held, walking;

NOINLINE void *registry_owner(void *arg)
{
    pthread_mutex_lock(&registry);
    sem_post(&registry_held);
    CHECK(sem_wait(&walking) == 0);
    probe_lock();
    pthread_mutex_unlock(&registry);
    return arg;
}

NOINLINE int visit_module(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)info, (void)size, (void)data;
    sem_post(&walking);
    pthread_mutex_lock(&registry);
    probe_lock();
    pthread_mutex_unlock(&registry);
    return 1;
}

static void *open_beside(const char *suffix)
{
    char path[4200];
    ssize_t len = readlink("/proc/self/exe", path, 4096);
    CHECK(len > 0);
    snprintf(path + len, sizeof path - len, "%s", suffix);
    void *handle = dlopen(path, RTLD_NOW);
    CHECK(handle != NULL);
    return handle;
}

int main(void)
{
    alarm(60);
    pthread_t thread;
    sem_init(&registry_held, 0, 0);
    sem_init(&walking, 0, 0);
    CHECK(pthread_create(&thread, NULL, registry_owner, NULL) == 0);
    CHECK(sem_wait(&registry_held) == 0);
    CHECK(dl_iterate_phdr(visit_module, NULL) == 1);
    CHECK(pthread_join(thread, NULL) == 0);
    open_beside("-plugin.so");
    CHECK(probe_count == 3);
    puts("lock-while-loader-busy ok");
    return 0;
}

#endif

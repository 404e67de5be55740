// Loads and unloads two plugins in turn; they normally land at one address, with the same return
// address but different frame sizes. A recording must show probe_lock under plugin_amber and
// plugin_coral alternately, three times each, every stack continuing to use_plugin and main.
// probe_lock: 6
// build: gcc -O2 -g -pthread -DENTRY=plugin_amber -DFRAME=256 -fPIC -shared $SRC -o $OUT-amber.so
// build: gcc -O2 -g -pthread -DENTRY=plugin_coral -DFRAME=2048 -fPIC -shared $SRC -o $OUT-coral.so
// build: gcc -O2 -g -pthread $SRC -o $OUT -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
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

#ifdef ENTRY

NOINLINE int ENTRY(void (*callback)(void))
{
    volatile char scratch[FRAME];
    for (int i = 0; i < FRAME; i++)
        scratch[i] = 0x11;
    callback();
    return scratch[0] == 0x11 ? FRAME : -1;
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

NOINLINE void use_plugin(const char *suffix, const char *name, int frame)
{
    void *handle = open_beside(suffix);
    int (*entry)(void (*)(void)) = dlsym(handle, name);
    CHECK(entry != NULL && entry(probe_lock) == frame);
    CHECK(dlclose(handle) == 0);
    Dl_info info;
    CHECK(dladdr(entry, &info) == 0); // really unloaded
}

int main(void)
{
    alarm(60);
    for (int round = 0; round < 3; round++) {
        use_plugin("-amber.so", "plugin_amber", 256);
        use_plugin("-coral.so", "plugin_coral", 2048);
    }
    CHECK(probe_count == 6);
    puts("dlclose-address-reuse ok");
    return 0;
}

#endif

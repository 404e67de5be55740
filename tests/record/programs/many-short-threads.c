// Starts 2000 threads, eight at a time, that lock once and end; mappings and descriptors must not
// pile up. A recording must show 2000 distinct threads, each with one lock under short_task.
// probe_lock: 2000
#define _GNU_SOURCE
#include <dirent.h>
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

static pthread_mutex_t probe_mutex = PTHREAD_MUTEX_INITIALIZER;
static int probe_count;

NOINLINE void probe_lock(void)
{
    CHECK(pthread_mutex_lock(&probe_mutex) == 0);
    probe_count++;
    CHECK(pthread_mutex_unlock(&probe_mutex) == 0);
}

NOINLINE void *short_task(void *arg)
{
    probe_lock();
    return arg;
}

static int count_mappings(void)
{
    char line[4400];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps != NULL);
    while (count < 600 && fgets(line, sizeof line, maps))
        count++;
    fclose(maps);
    return count;
}

static int count_descriptors(void)
{
    int count = 0;
    DIR *dir = opendir("/proc/self/fd");
    CHECK(dir != NULL);
    while (count < 600 && readdir(dir))
        count++;
    closedir(dir);
    return count;
}

int main(void)
{
    alarm(60);
    for (int batch = 0; batch < 250; batch++) {
        pthread_t threads[8];
        for (int i = 0; i < 8; i++)
            CHECK(pthread_create(&threads[i], NULL, short_task, NULL) == 0);
        for (int i = 0; i < 8; i++)
            CHECK(pthread_join(threads[i], NULL) == 0);
    }
    CHECK(probe_count == 2000);
    CHECK(count_mappings() < 600);
    CHECK(count_descriptors() < 600);
    puts("many-short-threads ok");
    return 0;
}

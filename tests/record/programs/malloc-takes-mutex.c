// Replaces malloc with an allocator guarded by pthread mutexes, so each thread's first lock is
// taken inside malloc and the allocator cannot be re-entered. A recording must show probe_lock
// under heap_take under allocate_records, ten times in each of four threads.
// probe_lock: 40
#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

#define RECORD_SIZE 7771

static pthread_mutex_t heap_mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_mutex_t stats_mutex = PTHREAD_MUTEX_INITIALIZER;
static char heap[128 << 20];
static size_t heap_used, heap_calls;

NOINLINE void *heap_take(size_t align, size_t size)
{
    static const char reentered[] = "allocator re-entered: FAILED\n";
    if (pthread_mutex_lock(&heap_mutex) != 0)
        _exit(write(1, reentered, sizeof reentered - 1) < 0 ? 2 : 1);
    pthread_mutex_lock(&stats_mutex);
    heap_calls++;
    pthread_mutex_unlock(&stats_mutex);
    if (size == RECORD_SIZE)
        probe_lock();
    if (align < 16)
        align = 16;
    uintptr_t base = (uintptr_t)heap;
    size_t start = ((base + heap_used + sizeof size + align - 1) & -align) - base;
    char *block = NULL;
    if (start <= sizeof heap && size <= sizeof heap - start) {
        block = heap + start;
        memcpy(block - sizeof size, &size, sizeof size);
        heap_used = start + size;
    }
    pthread_mutex_unlock(&heap_mutex);
    return block;
}

// Blocks are never reused, so they start out zeroed and free has nothing to do.
void free(void *block)
{
    (void)block;
}
void *malloc(size_t size)
{
    return heap_take(16, size);
}
void *memalign(size_t align, size_t size)
{
    return heap_take(align, size);
}
void *aligned_alloc(size_t align, size_t size)
{
    return heap_take(align, size);
}
NOINLINE size_t malloc_usable_size(void *block)
{
    return block ? ((size_t *)block)[-1] : 0;
}

void *calloc(size_t count, size_t size)
{
    return __builtin_mul_overflow(count, size, &size) ? NULL : heap_take(16, size);
}

int posix_memalign(void **out, size_t align, size_t size)
{
    return (*out = heap_take(align, size)) ? 0 : ENOMEM;
}

void *realloc(void *old, size_t size)
{
    size_t had = malloc_usable_size(old);
    void *block = heap_take(16, size);
    if (block && old)
        memcpy(block, old, had < size ? had : size);
    return block;
}

NOINLINE void *allocate_records(void *arg)
{
    for (int i = 0; i < 10; i++) {
        void *volatile record = malloc(RECORD_SIZE);
        CHECK(record != NULL);
        free(record);
    }
    return arg;
}

int main(void)
{
    alarm(60);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        CHECK(pthread_create(&threads[i], NULL, allocate_records, NULL) == 0);
    for (int i = 0; i < 4; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    CHECK(probe_count == 40 && heap_calls >= 40);
    puts("malloc-takes-mutex ok");
    return 0;
}

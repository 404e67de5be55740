// Does what each line of its input says, then answers "ok".
//   lock N         locks and unlocks N times, from one stack
//   threads N      the same in each of four new threads, one after another
//   noise N        the same on scattered mutexes, which makes a trace that will not compress
//   WAY SEED       overwrites Heddle's shared memory; see scribble()
//   die N          locks N times, and is killed at once
#include "preload/layout.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t mutexes[1 << 16];

__attribute__((noipa)) static void take_locks(long times, long spread)
{
    while (times--) {
        pthread_mutex_t *mutex = &mutexes[random() % spread];
        pthread_mutex_lock(mutex);
        pthread_mutex_unlock(mutex);
    }
}

static void *worker(void *times)
{
    take_locks((long)times, 1);
    return NULL;
}

// The longest mapping at this offset of the shared file: the Region, or a Ring.
static void *find_shared(uint64_t wanted, size_t *size)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512];
    unsigned long start, end, offset;
    void *found = NULL;
    *size = 0;
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "memfd:heddle") &&
            sscanf(line, "%lx-%lx %*s %lx", &start, &end, &offset) && offset == wanted &&
            end - start > *size) {
            found = (void *)start;
            *size = end - start;
        }
    fclose(maps);
    return found;
}

static void fill(void *start, size_t size)
{
    for (char *at = start; size--; at++)
        *at = (char)random();
}

// Slots that pass the first checks, so that the code behind those meets rubbish too.
static void forge_slots(Ring *ring, size_t size)
{
    const uint64_t head = ring->head, time = ring->slots[(head - 1) % RING_SLOTS].time;
    const uint64_t mapped = (size - offsetof(Ring, slots)) / sizeof(Slot);
    const uint64_t count = (mapped - head % RING_SLOTS) / 2;
    for (uint64_t i = 0; i < count; i++) {
        Slot *slot = &ring->slots[(head + i) % RING_SLOTS];
        *slot = (Slot){.time = time - random() % 100000,
                       .stack = random() >> random() % 32,
                       .boundary = random() % 200,
                       .kind = random() % (SLOT_STALL + 2),
                       .flags = random(),
                       .object = random() >> random() % 32,
                       .value = random() % 300};
        // A forged launch would be waited for, and a forged thread would name a real process.
        if (slot->kind == SLOT_LAUNCH || slot->kind == SLOT_THREAD)
            slot->kind = SLOT_EXIT;
    }
    ring->head = head + count;
}

static void scribble(const char *way)
{
    size_t size;
    Region *region = find_shared(0, &size);
    Ring *ring = find_shared(ring_offset(0), &size);
    if (!strcmp(way, "zeros")) {
        memset(region, 0, sizeof *region);
        memset(ring, 0, size);
    } else if (!strcmp(way, "everything")) {
        fill(region, sizeof *region);
        fill(ring, size);
    } else if (!strcmp(way, "header")) {
        fill(region, PAGE_BYTES);
    } else if (!strcmp(way, "ring-count")) {
        region->rings_used = UINT32_MAX - random();
    } else if (!strcmp(way, "head")) {
        ring->head += RING_SLOTS + random();
    } else if (!strcmp(way, "tail")) {
        while (ring->tail != ring->head)
            continue;
        ring->tail -= RING_SLOTS + random();
        ring->limit = 0;
    } else if (!strcmp(way, "limit")) {
        ring->limit += RING_SLOTS + random();
    } else if (!strcmp(way, "slots")) {
        forge_slots(ring, size);
    } else {
        abort();
    }
    // What follows comes after the collector has had a whole round to mend things.
    for (const uint32_t before = region->heartbeat; region->heartbeat - before < 2;)
        usleep(1000);
}

int main(void)
{
    char verb[32];
    for (long number; scanf("%31s %ld", verb, &number) == 2; puts("ok"), fflush(stdout)) {
        if (!strcmp(verb, "lock") || !strcmp(verb, "die") || !strcmp(verb, "noise")) {
            take_locks(number, *verb == 'n' ? sizeof mutexes / sizeof *mutexes : 1);
            if (*verb == 'd')
                raise(SIGKILL);
        } else if (!strcmp(verb, "threads")) {
            for (int i = 0; i < 4; i++) {
                pthread_t thread;
                pthread_create(&thread, NULL, worker, (void *)number);
                pthread_join(thread, NULL);
            }
        } else {
            srandom(number);
            scribble(verb);
        }
    }
    return 0;
}

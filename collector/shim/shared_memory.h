/* The collector's side of one Region and its rings. */
#pragma once

#include "preload/layout.h"

#include <glib.h>
#include <linux/futex.h>
#include <stdbool.h>

typedef struct {
    int fd;
    uint64_t inode;
    Region *region;
    uint32_t ring_limit;
    void *page_before; /* private; the robust list entry, at a fixed offset from its futex */
} SharedMemory;

bool shared_memory_create(SharedMemory *memory, GError **error);
void shared_memory_clear(SharedMemory *memory);

/* A descriptor to give the program, or -1. Close it once it is sent. */
int shared_memory_share(const SharedMemory *memory);

/* Whether any process still has that descriptor, or memory mapped through it. */
bool shared_memory_is_in_use(const SharedMemory *memory);

/* Whether anyone has touched this ring or a later one. The kernel knows, whatever the Region says.
 */
bool shared_memory_reaches_ring(const SharedMemory *memory, uint32_t index);

/* For munmap(). NULL if it cannot be mapped. */
Ring *shared_memory_map_ring(const SharedMemory *memory, uint32_t index);

/* Gives the memory of a drained ring, but for its first page, back to the system. */
void shared_memory_release_slots(const SharedMemory *memory, uint32_t index);

/* The same for all of a memfd but the Region's first page, which tells the shim to stay off. */
void shared_memory_release_rings(int fd);

/* Another open file of a memfd, which does not count as a use of it; or -1. */
int shared_memory_reopen(int fd);

/* Whether the collector died while it served this memfd. */
bool shared_memory_is_orphaned(int fd);

/* Wakes the ring's thread, if it waits for the collector. */
void ring_wake_thread(Ring *ring);

void futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns);
void futex_wake(_Atomic uint32_t *word);

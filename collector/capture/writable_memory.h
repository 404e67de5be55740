/* Tells a pointer to a process's writable memory from a number, or from a pointer to its code or
 * constants. The process has run on since it held the value, so the answer errs towards yes. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* It starts as zeros. */
typedef struct {
    GArray *writable, *constant; /* Extent, ascending; NULL until they have been read */
    int64_t next_reading_us, interval_us;
} WritableMemory;

/* It reads /proc/PID/maps for an address that is far from all that it knows, but ever more seldom
 * while that finds nothing. `pid` is 0 for a process that may not be read. */
bool writable_memory_may_hold(WritableMemory *memory, pid_t pid, uint64_t address);

void writable_memory_clear(WritableMemory *memory);

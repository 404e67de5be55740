/* A traced thread, and its memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

typedef struct {
    pid_t pid, tid;
    int memory; /* /proc/PID/mem, which the caller owns */
} Target;

static inline bool target_read(const Target *target, uint64_t address, void *to, size_t bytes)
{
    return pread(target->memory, to, bytes, (off_t)address) == (ssize_t)bytes;
}

static inline bool target_write(const Target *target, uint64_t address, const void *from,
                                size_t bytes)
{
    return pwrite(target->memory, from, bytes, (off_t)address) == (ssize_t)bytes;
}

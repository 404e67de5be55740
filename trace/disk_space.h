/* The free space that Heddle leaves to the programs that share its disk. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t free;    /* bytes for an ordinary user; UINT64_MAX if the file system has no size */
    uint64_t reserve; /* a twentieth of the file system, and at most 1 GiB */
} DiskSpace;

/* Of the file system that holds an open file or folder. A pipe or a device has no limit. */
DiskSpace disk_space_of(int fd);

/* The bytes that may be written. */
static inline uint64_t disk_space_room(DiskSpace space)
{
    return space.free > space.reserve ? space.free - space.reserve : 0;
}

/* Why no more may be written, as a clause for a message. The caller frees it. */
char *disk_space_explain(DiskSpace space);

/* Fails unless `bytes` more may be written to `fd`, whose name is `path`. */
bool disk_space_check(int fd, uint64_t bytes, const char *path, GError **error);

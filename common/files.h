/* Where installed files are, and what to know of a file before it is replaced. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

/* How a trace begins. It is in users' files: never change it. */
#define FORMAT_MAGIC "\x89HEDDLE\n"

static inline bool file_is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Whether `path` leads to the file that `fd` has open. */
bool file_is_open_as(const char *path, int fd);

/* Whether `path` leads to a regular file that can be read, and begins with `magic`. */
bool file_begins_with(const char *path, const char *magic);

/* A path under the folder that holds bin/, built or installed: "bin/heddle-viz". For g_free(). */
char *installed_path(const char *relative);

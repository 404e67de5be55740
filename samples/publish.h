/* How a sample server tells its clients where it listens. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

/* By renaming, so that a client never reads half of it. */
static inline bool publish(const char *address, const char *path)
{
    char draft[PATH_MAX];
    snprintf(draft, sizeof draft, "%s.part", path);
    FILE *file = fopen(draft, "w");
    if (!file)
        return false;
    const bool written = fprintf(file, "%s\n", address) > 0;
    return fclose(file) == 0 && written && rename(draft, path) == 0;
}

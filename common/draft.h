/* A new file beside the one that it is to replace. Where the file system allows, it has no name
 * until it is whole, so that not even SIGKILL leaves it behind. Failures set errno. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    char *path; /* NULL if there is no draft */
    bool is_unnamed;
} Draft;

/* Returns a descriptor for writing and reading, which the caller closes, or -1. */
int draft_open(Draft *draft, const char *target, mode_t mode);

/* Makes the file appear at `draft->path`. */
bool draft_link(Draft *draft, int fd);

/* Removes whatever is at `draft->path`. */
void draft_clear(Draft *draft);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)

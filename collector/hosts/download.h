/* A trace that is being fetched from a host. It gets its name only once it has been checked and is
 * on the disk. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Download Download;

typedef enum {
    DOWNLOAD_UNDER_WAY,
    DOWNLOAD_WHOLE,
    DOWNLOAD_INCOMPLETE, /* it is kept, as it opens up to the damage */
    DOWNLOAD_FAILED,
} DownloadState;

Download *download_new(const char *path, GError **error);
/* Waits for the check, if that has begun. */
void download_free(Download *download);

/* After the last part, a thread checks the trace, and then wakes GLib's default main context. */
void download_append(Download *download, const char *bytes, size_t size, bool is_last);

/* Whether the last part has come. */
bool download_has_all_bytes(const Download *download);

DownloadState download_state(const Download *download);
/* What is wrong with one that is incomplete or has failed. */
const char *download_fault(const Download *download);

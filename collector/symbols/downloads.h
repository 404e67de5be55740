/* Debug files from the debuginfod servers that the user has named in DEBUGINFOD_URLS. It forks, so
 * use it only while no other thread is at work. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Downloads Downloads;

bool downloads_are_wanted(void);

/* All downloads together may take `patience_s`, or with 0 as long as libdebuginfod allows. They
 * also end when SIGINT, SIGTERM or SIGHUP is pending. */
Downloads *downloads_new(unsigned patience_s);
void downloads_free(Downloads *downloads);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Downloads, downloads_free)

/* The file's path in the cache, borrowed, or NULL. Once the servers have failed they are asked no
 * more. */
const char *downloads_get(Downloads *downloads, const char *build_id);

unsigned downloads_count(const Downloads *downloads);

/* How the servers failed, or NULL. Lacking a file is no failure. */
const char *downloads_failure(const Downloads *downloads);

/* Reads /etc/ld.so.cache, in which ldconfig lists where each library is. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Of the system under `root`. It is empty if there is none. */
GBytes *loader_cache_read(const char *root);

/* The next path for a soname from the entry `*next` on, or NULL. Borrowed. Copies that are built
 * for particular processors are left out. */
const char *loader_cache_find(GBytes *cache, const char *soname, uint32_t *next);

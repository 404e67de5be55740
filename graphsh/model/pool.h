/* Small records that keep their addresses and are freed together. Freeing a million one by one, in
 * the order of a hash table, takes as long as making them did. */
#pragma once

#include <glib.h>

typedef struct {
    GPtrArray *blocks;
    size_t record_size;
    size_t count;
} Pool;

Pool pool_new(size_t record_size);
void pool_clear(Pool *pool);
void *pool_add(Pool *pool, const void *record); /* returns the copy */

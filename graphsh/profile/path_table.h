/* Numbers call paths in order of first use, so that a caller comes before its callees. Every
 * invocation is looked up, which in a GHashTable would cost more than loading it. */
#pragma once

#include "trace/vocabulary.h"

#include <glib.h>

typedef uint32_t PathId;

/* Every row begins with these two words. The rest is the user's, and 0 at first. */
typedef struct {
    PathId caller; /* or NO_ID */
    uint32_t key;
} PathKey;

typedef struct {
    void *rows; /* they move as paths are added; the user frees them */
    size_t row_size;
    uint32_t count, capacity;
    /* Open addressing: 1 + the id, or 0. A path that comes right after its caller is found there,
     * and has no slot. */
    PathId *slots;
    uint32_t slots_used;
    int slot_bits;
} PathTable;

void path_table_init(PathTable *table, size_t row_size);
void path_table_finish(PathTable *table); /* leaves the rows and their count */
PathId path_table_add(PathTable *table, PathId caller, uint32_t key); /* one that is not there */

static inline bool path_table_is(const PathTable *table, PathId id, PathId caller, uint32_t key)
{
    const uint32_t *row = (const uint32_t *)((const char *)table->rows + id * table->row_size);
    return row[0] == caller && row[1] == key;
}

static inline PathId *path_table_slot(const PathTable *table, PathId caller, uint32_t key)
{
    const uint64_t hash = ((uint64_t)caller << 32 | key) * UINT64_C(0x9e3779b97f4a7c15);
    const size_t mask = ((size_t)1 << table->slot_bits) - 1;
    for (size_t at = hash >> (64 - table->slot_bits);; at = (at + 1) & mask) {
        PathId *slot = &table->slots[at];
        if (!*slot || path_table_is(table, *slot - 1, caller, key))
            return slot;
    }
}

/* Adds the pair if it is new. Here `caller` may be any number, and need not be a path. */
static inline PathId path_table_find_pair(PathTable *table, uint32_t caller, uint32_t key)
{
    if (caller + 1 < table->count && path_table_is(table, caller + 1, caller, key))
        return caller + 1;
    const PathId slot = *path_table_slot(table, caller, key);
    return slot ? slot - 1 : path_table_add(table, caller, key);
}

/* The same for a caller that is in the table, or NO_ID. The newest path has no callees yet. */
static inline PathId path_table_find(PathTable *table, PathId caller, uint32_t key)
{
    return caller + 1 == table->count ? path_table_add(table, caller, key)
                                      : path_table_find_pair(table, caller, key);
}

/* An array of ids that grow with their indexes, in little more than a byte each: most lie near a
 * base that their block of indexes has. */
#pragma once

#include "common/ids.h"

#include <glib.h>

enum { NEAR_BLOCK = 128, NEAR_NONE = 0, NEAR_BASE = 126, NEAR_FAR = UINT8_MAX };

typedef struct {
    uint8_t *offsets; /* NEAR_NONE, NEAR_FAR, or NEAR_BASE plus the distance from the base */
    uint32_t *bases;  /* by block */
    GHashTable *far;  /* by index */
} NearIds;

/* All are NO_ID. */
NearIds near_ids_new(uint32_t count);
void near_ids_clear(NearIds *ids);

/* Before any id of the block that has this index is set. Returns the next block's first index. */
static inline uint32_t near_ids_set_base(NearIds *ids, uint32_t index, uint32_t base)
{
    ids->bases[index / NEAR_BLOCK] = base;
    return (index / NEAR_BLOCK + 1) * NEAR_BLOCK;
}

static inline void near_ids_set(NearIds *ids, uint32_t index, uint32_t id)
{
    const uint32_t offset = id - ids->bases[index / NEAR_BLOCK] + NEAR_BASE;
    if (id == NO_ID) {
        ids->offsets[index] = NEAR_NONE;
    } else if (G_LIKELY(offset > NEAR_NONE && offset < NEAR_FAR)) {
        ids->offsets[index] = (uint8_t)offset;
    } else {
        ids->offsets[index] = NEAR_FAR;
        g_hash_table_insert(ids->far, GUINT_TO_POINTER(index), GUINT_TO_POINTER(id));
    }
}

static inline uint32_t near_ids_get(const NearIds *ids, uint32_t index)
{
    const uint8_t offset = ids->offsets[index];
    if (G_UNLIKELY(offset == NEAR_FAR))
        return GPOINTER_TO_UINT(g_hash_table_lookup(ids->far, GUINT_TO_POINTER(index)));
    return offset == NEAR_NONE ? NO_ID : ids->bases[index / NEAR_BLOCK] + offset - NEAR_BASE;
}

/* An array of ids, each in as few bytes as the largest of them needs. */
#pragma once

#include "common/ids.h"

#include <glib.h>
#include <string.h>

typedef struct {
    uint8_t *bytes; /* 1 + each id, lowest byte first; then room to read a whole word */
    uint32_t count, width, mask;
} NarrowIds;

/* All are NO_ID. */
NarrowIds narrow_ids_new(uint32_t count);
void narrow_ids_clear(NarrowIds *ids);

static inline uint32_t narrow_ids_get(const NarrowIds *ids, uint32_t index)
{
    uint32_t word;
    memcpy(&word, ids->bytes + (size_t)index * ids->width, sizeof word);
    return (GUINT32_FROM_LE(word) & ids->mask) - 1;
}

void narrow_ids_widen(NarrowIds *ids, uint32_t used); /* for the next */

/* Those after `index` must still be NO_ID. */
static inline void narrow_ids_set_last(NarrowIds *ids, uint32_t index, uint32_t id)
{
    while (G_UNLIKELY(id + 1 > ids->mask))
        narrow_ids_widen(ids, index);
    const uint32_t word = GUINT32_TO_LE(id + 1);
    memcpy(ids->bytes + (size_t)index * ids->width, &word, sizeof word);
}

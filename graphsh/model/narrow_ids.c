#include "graphsh/model/narrow_ids.h"

#include "common/column.h"

static NarrowIds new_of_width(uint32_t count, uint32_t width)
{
    return (NarrowIds){column_new0(uint8_t, (size_t)count * width + sizeof(uint32_t)), count, width,
                       UINT32_MAX >> (32 - 8 * width)};
}

NarrowIds narrow_ids_new(uint32_t count)
{
    return new_of_width(count, 1);
}

void narrow_ids_clear(NarrowIds *ids)
{
    g_free(ids->bytes);
}

void narrow_ids_widen(NarrowIds *ids, uint32_t used)
{
    NarrowIds wider = new_of_width(ids->count, ids->width + 1);
    for (uint32_t index = 0; index < used; index++)
        narrow_ids_set_last(&wider, index, narrow_ids_get(ids, index));
    narrow_ids_clear(ids);
    *ids = wider;
}

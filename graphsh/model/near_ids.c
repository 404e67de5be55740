#include "graphsh/model/near_ids.h"

#include "common/column.h"

NearIds near_ids_new(uint32_t count)
{
    return (NearIds){column_new0(uint8_t, count), g_new0(uint32_t, count / NEAR_BLOCK + 1),
                     g_hash_table_new(NULL, NULL)};
}

void near_ids_clear(NearIds *ids)
{
    g_free(ids->offsets);
    g_free(ids->bases);
    g_hash_table_unref(ids->far);
}

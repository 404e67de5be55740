#include "graphsh/model/pool.h"

#include <string.h>

enum { BLOCK_RECORDS = 1024 };

Pool pool_new(size_t record_size)
{
    return (Pool){g_ptr_array_new_with_free_func(g_free), record_size, 0};
}

void pool_clear(Pool *pool)
{
    g_ptr_array_unref(pool->blocks);
}

void *pool_add(Pool *pool, const void *record)
{
    const size_t index = pool->count++ % BLOCK_RECORDS;
    if (index == 0)
        g_ptr_array_add(pool->blocks, g_malloc_n(BLOCK_RECORDS, pool->record_size));
    char *block = pool->blocks->pdata[pool->blocks->len - 1];
    return memcpy(block + index * pool->record_size, record, pool->record_size);
}

#pragma once

#include <glib.h>

/* Runs the next statement for each entry. It may call g_hash_table_iter_remove(iterator). */
#define HASH_TABLE_FOR_EACH(table, key, value)                                              \
    for (GHashTableIter state, *iterator = (g_hash_table_iter_init(&state, table), &state); \
         iterator; iterator = NULL)                                                         \
        for (void *(key), *(value); g_hash_table_iter_next(iterator, &(key), &(value));)

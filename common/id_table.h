/* A map from a pair of numbers to an id. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum { ID_TABLE_ENTRY_BYTES = 64 }; /* roughly, with GLib's and malloc's share */

GHashTable *id_table_new(void);
uint32_t id_table_get(GHashTable *table, uint64_t first, uint64_t second); /* or NO_ID */
void id_table_set(GHashTable *table, uint64_t first, uint64_t second, uint32_t id);
void id_table_remove(GHashTable *table, uint64_t first, uint64_t second);

#include "graphsh/profile/path_table.h"

#include "common/column.h"

#include <string.h>

enum { FIRST_SLOT_BITS = 10, FIRST_ROWS = 1 << FIRST_SLOT_BITS };

static PathKey *row_of(const PathTable *table, PathId id)
{
    return (PathKey *)((char *)table->rows + id * table->row_size);
}

static void make_slots(PathTable *table, int slot_bits)
{
    table->slot_bits = slot_bits;
    g_free(table->slots);
    table->slots = column_new0(PathId, (size_t)1 << slot_bits);
    for (PathId id = 0; id < table->count; id++) {
        const PathKey *row = row_of(table, id);
        if (row->caller + 1 != id)
            *path_table_slot(table, row->caller, row->key) = id + 1;
    }
}

void path_table_init(PathTable *table, size_t row_size)
{
    *table = (PathTable){
        .rows = g_malloc0_n(FIRST_ROWS, row_size), .row_size = row_size, .capacity = FIRST_ROWS};
    make_slots(table, FIRST_SLOT_BITS);
}

void path_table_finish(PathTable *table)
{
    g_clear_pointer(&table->slots, g_free);
}

PathId path_table_add(PathTable *table, PathId caller, uint32_t key)
{
    if (table->count == table->capacity) {
        table->capacity = (uint32_t)MIN(2 * (uint64_t)table->count, UINT32_MAX);
        table->rows = column_advise(g_realloc_n(table->rows, table->capacity, table->row_size));
    }
    const PathId id = table->count++;
    memset(row_of(table, id), 0, table->row_size);
    *row_of(table, id) = (PathKey){caller, key};
    if (caller + 1 == id)
        return id;
    *path_table_slot(table, caller, key) = id + 1;
    if (++table->slots_used == (size_t)1 << (table->slot_bits - 1))
        make_slots(table, table->slot_bits + 1);
    return id;
}

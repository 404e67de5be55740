#include "collector/breakpoints/rows.h"

#include <glib.h>

static const Row rows[ROW_COUNT] = {
#define ROW(id, symbol, name, groups, role, shape, traits, detail) \
    {ID_##id, #id, name, #shape, WATCH_##groups, traits, detail, ROLE_##role},
    BOUNDARIES HOOKS
#undef ROW
};

const Row *row_of(RowId id)
{
    return &rows[id];
}

bool row_maps_memory(const Row *row)
{
    return g_str_equal(row->shape, "mapping");
}

const Row *row_named(const char *symbol)
{
    for (const Row *row = rows; row < rows + ROW_COUNT; row++)
        if (g_str_equal(row->symbol, symbol) && !g_str_has_prefix(symbol, "old_") &&
            (row->id == ID_vfork || !g_str_equal(row->shape, "none")))
            return row;
    return NULL;
}

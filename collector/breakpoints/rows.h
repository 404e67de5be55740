/* The shim's table, for finding and recording its boundaries where no shim is. */
#pragma once

#include "preload/boundaries.h"
#include "trace/vocabulary.h"

typedef struct {
    RowId id;
    const char *symbol, *name, *shape;
    uint32_t groups, traits, detail;
    Role role;
} Row;

const Row *row_of(RowId id);

/* Whether its calls must be seen to know where locks lie in shared memory. */
bool row_maps_memory(const Row *row);

/* NULL unless the shim wraps a function of this name. */
const Row *row_named(const char *symbol);

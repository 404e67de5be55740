/* Where an unoptimised function keeps its integers and pointers, by its DWARF. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t offset; /* from the frame pointer */
    uint64_t size;
} FrameScalar;

/* FrameScalar, for g_array_unref(): the variables that share their bytes with no array or
 * structure. It is empty unless each variable has one place in the frame for all of its life. */
GArray *frame_scalars_find(Dwarf_Die *function);

static inline bool frame_scalar_overlaps(const FrameScalar *scalar, int64_t offset, uint64_t size)
{
    return offset < scalar->offset + (int64_t)scalar->size &&
           scalar->offset < offset + (int64_t)size;
}

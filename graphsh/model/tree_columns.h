/* What a call tree stores by invocation. It is in a header only so that tree.h can be inline. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Set in an invocation's site if it is a boundary, or the innermost frame of a sample. */
#define SITE_BOUNDARY_BIT (UINT32_C(1) << 31)
#define SITE_SAMPLED_BIT (UINT32_C(1) << 30)

enum { THREAD_LOW_BITS = 16 };

/* 14 bytes an invocation, without the columns that most input does not need. */
typedef struct {
    uint32_t *parents, *sites, *calls;
    uint16_t *threads_low;
    uint16_t *threads_high; /* NULL while all would be 0 */
    uint64_t *weights;      /* likewise */
    GArray *site_table;     /* of TreeSite */
} TreeColumns;

static inline const TreeColumns *tree_columns(const void *tree)
{
    return tree;
}

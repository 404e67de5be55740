/* What a call tree stores by invocation. It is in a header only so that tree.h can be inline. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* An invocation's word in `sites` has, above its TreeSiteId, what passes over the tree ask first.
 */
enum { SITE_ID_BITS = 23, SITE_ROLE_BITS = 6 };
#define SITE_ID_MASK ((UINT32_C(1) << SITE_ID_BITS) - 1)
#define SITE_TIMED_BIT (UINT32_C(1) << 29)
#define SITE_SAMPLED_BIT (UINT32_C(1) << 30)
#define SITE_BOUNDARY_BIT (UINT32_C(1) << 31)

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

/* For sorting and searching arrays of any type. */
#pragma once

#include <stdint.h>

/* -1, 0 or 1, as strcmp() has it. Chain several keys with ?: and swap the two for a descending
 * order. Each argument is evaluated twice. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline int compare_uint64(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* The first `index` from `from` up to `to` for which the expression `is_before` is false, or else
 * `to`. It must be true of some first stretch of them, and of none after that. */
#define BISECT(index, from, to, is_before)                                      \
    ({                                                                          \
        uint32_t bisect_low = (from);                                           \
        for (uint32_t bisect_high = (to); bisect_low < bisect_high;) {          \
            const uint32_t index = bisect_low + (bisect_high - bisect_low) / 2; \
            if (is_before)                                                      \
                bisect_low = (index) + 1;                                       \
            else                                                                \
                bisect_high = (index);                                          \
        }                                                                       \
        bisect_low;                                                             \
    })

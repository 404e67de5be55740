#pragma once

#include "common/order.h"

#include <glib.h>

/* As BISECT(), in time that grows only with the distance of the result from the guess `near`, which
 * lies from `from` up to and including `to`. */
#define GALLOP(index, from, to, near, is_before)                                                 \
    ({                                                                                           \
        uint32_t gallop_low = (from), gallop_high = (to), gallop_at = (near);                    \
        for (uint64_t step = 1; gallop_at >= gallop_low && gallop_at < gallop_high; step *= 2) { \
            const uint32_t index = gallop_at;                                                    \
            if (is_before) {                                                                     \
                gallop_low = (index) + 1;                                                        \
                gallop_at = (uint32_t)MIN((index) + step, gallop_high);                          \
            } else {                                                                             \
                gallop_high = (index);                                                           \
                gallop_at = (index) - (uint32_t)MIN(step, (index)-gallop_low);                   \
            }                                                                                    \
        }                                                                                        \
        BISECT(index, gallop_low, gallop_high, is_before);                                       \
    })

/* Shorthands for arrays. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

#define ARRAY_OF(Type) g_array_new(false, false, sizeof(Type))

/* Returns `count` ids that are all NO_ID. One is spare, since memset() may not be given NULL. */
static inline uint32_t *no_ids_new(size_t count)
{
    return memset(g_new(uint32_t, count + 1), 0xff, count * sizeof(uint32_t));
}

/* Points `item` at each element of a GArray, which must not grow meanwhile. */
// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot be put in parentheses
#define FOR_EACH(Type, item, array)                                                               \
    for (Type *item = (Type *)(array)->data; item && item < (Type *)(array)->data + (array)->len; \
         item++)
// NOLINTEND(bugprone-macro-parentheses)

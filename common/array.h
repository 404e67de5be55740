#pragma once

#include <glib.h>

/* Points `item` at each element of a GArray, which must not grow meanwhile. */
#define FOR_EACH(Type, item, array)                                                               \
    for (Type *item = (Type *)(array)->data; item && item < (Type *)(array)->data + (array)->len; \
         item++)

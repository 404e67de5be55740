#pragma once

#include <glib.h>

#define ARRAY_NEW(Type) g_array_new(FALSE, FALSE, sizeof(Type))

/* Points `item` at each element of a GArray, which must not grow meanwhile. */
#define FOR_EACH(Type, item, array)                                                               \
    for (Type *item = (Type *)(array)->data; item && item < (Type *)(array)->data + (array)->len; \
         item++)

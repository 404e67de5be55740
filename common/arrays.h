/* Shorthands for making arrays. */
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

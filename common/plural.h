/* Counts in messages. */
#pragma once

#include <stdint.h>

/* The ending of a noun that there are `count` of. */
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

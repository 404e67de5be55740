/* Words for messages. */
#pragma once

#include <stdint.h>

/* The ending of a noun that there are `count` of. */
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* The one of `names`, which ends with NULL, that `typed` is most like. NULL if there are none. */
const char *text_nearest(const char *typed, const char *const *names);

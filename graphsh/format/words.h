/* Words for messages. */
#pragma once

#include "common/plural.h"

/* The one of `names`, which ends with NULL, that `typed` is most like. NULL if there are none. */
const char *text_nearest(const char *typed, const char *const *names);

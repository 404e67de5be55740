/* A page has lines only for the callers of recorded calls. This finds those of a function that only
 * samples show, so that a handler which makes no such call is on its page too. */
#pragma once

#include "graphsh/requests/time_shares.h"

/* TreeFunctionId, for g_array_unref(): the functions through which all the samples of a share's
 * function entered each module, innermost first, as far as the callers of the share's call. */
GArray *sampled_callers_find(Context *context, const TimeShare *share);

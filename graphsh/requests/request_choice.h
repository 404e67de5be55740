/* Which request stands best for a selection. Neither choice is ever start-up traffic, so each
 * returns NO_ID if there is nothing else. */
#pragma once

#include "graphsh/requests/request_selection.h"

/* One of median latency from the commonest shape, and without a doubt if it can be. */
RequestId request_choose_typical(Context *context, const GArray *selection);
/* Without the recorder's time, which is greatest while it learns a program's stacks. */
RequestId request_choose_slowest(Context *context, const GArray *selection);
uint64_t request_own_latency_ns(Context *context, RequestId id); /* what that goes by */

/* The request on whose behalf traced servers made this one, or itself. */
RequestId request_find_outermost(const Requests *requests, RequestId id);

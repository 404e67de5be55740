/* Which requests a graph is about. */
#pragma once

#include "graphsh/requests/requests.h"

/* By request: the request that its calls are charged to, or NO_ID if the graph is not about it.
 *
 * A graph that holds the first read of some request is a choice of requests, such as a window or a
 * process, and is about those of which it holds a call. Any other, such as all the locks, is about
 * every request, even one of which it holds nothing. Of those, a request that was made for another
 * is part of that one. `counted` is from weights_counted(). The caller frees the array. */
RequestId *owners_find(const Requests *requests, const Bitset *counted);

/* What a thread did for no request while one lay unread: timers, clean-up, control messages. */
#pragma once

#include "graphsh/requests/requests.h"

typedef struct {
    uint64_t start_ns, end_ns;
} Upkeep;

/* The stretches between two times in which the thread of `read` neither waited nor was on its way
 * to that call. The latest comes first. */
GArray *upkeep_find(Context *context, const Journey *journey, InvocationId read, uint64_t from_ns,
                    uint64_t to_ns);

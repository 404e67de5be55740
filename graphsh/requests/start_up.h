/* Tells set-up traffic from work where the protocol is unknown. A framer does that for the others,
 * by making handshakes control messages. */
#pragma once

#include "graphsh/requests/requests.h"

/* Returns the ShapeIds of set-up traffic. `shape_of` is by RequestId. The caller frees the set. */
Bitset *start_up_find_shapes(Context *context, const ShapeId *shape_of, uint32_t shapes);

/* Groups the requests that were served alike: by program and operation, and then by path. */
#pragma once

#include "graphsh/requests/requests.h"

typedef struct Shapes Shapes;

typedef struct {
    uint32_t count;
    /* Of the named functions on its commonest path, the one that the fewest requests of other
     * shapes pass through; NO_ID if all pass through each. */
    TreeFunctionId distinguishing_function;
    /* Its protocol is unknown, and it looks like setting up or taking down rather than work. */
    bool is_start_up;
} Shape;

extern const Analysis shapes_analysis;
const Shapes *context_shapes(Context *context);

uint32_t shapes_count(const Shapes *shapes);
const Shape *shapes_get(const Shapes *shapes, ShapeId id);
ShapeId shapes_of(const Shapes *shapes, RequestId id);

#include "graphsh/requests/start_up.h"

Bitset *start_up_find_shapes(Context *context, const ShapeId *shape_of, uint32_t shapes)
{
    (void)context, (void)shape_of;
    return bitset_new(shapes);
}

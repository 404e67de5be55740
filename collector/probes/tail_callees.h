/* The functions to which one leaves by a tail jump. It goes by the module's unwind data, since its
 * symbols would all have to be demangled. */
#pragma once

#include "collector/symbols/binary.h"

/* uint64_t: the starts of those in the same module that are jumped to directly. */
GArray *tail_callees_find(Binary *binary, uint64_t start);

/* A forwarder passes its call on. One call in the source may thus enter several functions: a thunk
 * and its method, a deleting destructor and the complete one, a function and the part that was
 * split from it. */
#pragma once

#include "collector/symbols/binary.h"

/* Leaves one function of each such chain in `addresses` (uint64_t), and sorts them. A thunk that
 * has its method inlined leads nowhere else, and stays. */
void forwarders_remove(Binary *binary, GArray *addresses);

/* The method that a virtual function without a symbol only passes its call on to, or 0. */
uint64_t forwarders_target(Binary *binary, uint64_t start);

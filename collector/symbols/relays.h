/* One call in the source may enter several functions: a thunk and its method, a deleting destructor
 * and the complete one, a function and the part that was split from it. */
#pragma once

#include "collector/symbols/survey.h"

/* Leaves one function of each such chain in `addresses` (uint64_t), and sorts them. A thunk that
 * has its method inlined leads nowhere else, and stays. */
void relays_remove(Survey *survey, GArray *addresses);

/* The method that a virtual function without a symbol only passes its call on to, or 0. */
uint64_t relays_target(Survey *survey, uint64_t start);

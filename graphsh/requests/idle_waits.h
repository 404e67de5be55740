#pragma once

#include "graphsh/requests/stack_traits.h"

/* Sets STACK_IDLE. A wait cannot be for a request that was read only after it began, or that was
 * answered before it ended. So a stack is idle if such waits are made from it. */
void idle_waits_learn(Loops *loops, const Evidence *evidence);

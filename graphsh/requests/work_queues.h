#pragma once

#include "graphsh/requests/stack_traits.h"

/* Finds the queues, and the stacks that take from and add to them, once the idle waits are known.
 * A mutex guards a queue if idle threads wait with it, lock it after a semaphore, or poll it. */
void work_queues_learn(Loops *loops, const Evidence *evidence);

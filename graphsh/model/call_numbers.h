/* Numbers the recorded calls of all traces from 0. Half of the invocations or more are none, so an
 * array by this number is that much smaller than one by invocation. */
#pragma once

#include "graphsh/model/tree.h"

typedef struct {
    const CallTree *tree;
    uint32_t *firsts; /* by thread: the number of its trace's first call */
    uint32_t count;
} CallNumbers;

CallNumbers call_numbers_new(const CallTree *tree);
void call_numbers_clear(CallNumbers *numbers);

/* Of a recorded call. */
static inline uint32_t call_numbers_of(const CallNumbers *numbers, InvocationId id)
{
    return numbers->firsts[tree_thread_of(numbers->tree, id)] + tree_call_of(numbers->tree, id);
}

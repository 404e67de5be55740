/* Whether the address of a start routine is put to any other use. If it is not, no call through a
 * pointer and no signal can lead to the routine. */
#pragma once

#include "collector/scan/flow_walk.h"

/* An argument of a call into libc, which uses it once and does not keep it. */
typedef struct {
    uint64_t call; /* the instruction's address */
    unsigned position;
} ConsumedArgument;

/* Follows `reference` through the registers, from each instruction of the function that has it.
 * False only if it gets nowhere but to `consumed`, which is ConsumedArgument. */
bool reference_escapes(const FlowWalk *walk, uint64_t reference, const GArray *consumed);

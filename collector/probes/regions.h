/* Chooses which instructions of a function move to stubs, and how control gets there. */
#pragma once

#include "collector/probes/body.h"

/* Instructions that follow one another, of which only the first is a target. They make one stub. */
typedef struct {
    uint64_t start, end; /* with the padding that it takes */
    enum {
        REGION_NEAR_JUMP,  /* its first bytes become a jump to the stub */
        REGION_SHORT_JUMP, /* they become a jump to `trampoline`, which jumps to the stub */
        REGION_BYPASSED,   /* it is left as it is: all that leads to it has moved too */
        REGION_FIRST_CALL, /* it is a call, which is aimed at the stub; its instructions begin at
                              the entry */
        REGION_PADDING,    /* it has no stub, and only holds trampolines */
    } kind;
    uint64_t trampoline; /* in the spare bytes of another region */
    guint first, count;  /* among the instructions, with its padding */
    uint64_t entry;      /* of its function */
    uint32_t probe;
} Region;

/* Appends Regions and their BodyInstructions, or refuses the function and appends nothing. */
bool regions_choose(Body *body, uint32_t probe, GArray *regions, GArray *instructions);

/* What the stubs of a plan need to know of one process. */
#pragma once

#include <stdint.h>

typedef struct {
    uint64_t bias;    /* of the module */
    uint64_t address; /* of the object: a free page boundary, within 2 GB of all of the module */
    uint64_t routine; /* the shim's probe routine */
    uint64_t tag;     /* what every stub passes to it */
} ProbePlacement;

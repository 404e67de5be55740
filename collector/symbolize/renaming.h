/* Names a trace's code and locks again, and keeps whichever name says more. */
#pragma once

#include "collector/symbolize/module_lookup.h"

typedef struct {
    uint32_t sites;             /* in modules */
    uint32_t named, with_lines; /* of those, afterwards */
    uint32_t changes;
} Renaming;

Renaming renaming_run(Amendment *amendment, ModuleLookup *lookup, bool without_inlined);

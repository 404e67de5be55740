/* Finds the places that a function's probes need: its entry, its returns and its tail jumps. */
#pragma once

#include "collector/probes/body.h"

/* For body_free(). Unless it has a refusal or is a part, all of its instructions' fields are set.
 */
Body *sites_find(CodeMap *map, uint64_t start);

/* Goes through all calls in time order, and divides each thread's into stints. */
#pragma once

#include "graphsh/requests/stints.h"

void attribute_calls(Stints *stints, const Turns *exchanges, const Channels *channels,
                     const Causes *causes, const Objects *objects);

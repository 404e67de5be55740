/* Keeps, of all the stints that were given a request, those that led to its reply. A thread that
 * was merely woken on the way, such as the next leader, is left out. */
#pragma once

#include "graphsh/requests/stints.h"

typedef struct {
    RequestId request;
    Link link;
} HandOff;

/* Enters the calls of those stints in exchanges->served. Returns the HandOffs between them. */
GArray *paths_select(const Stints *stints, Turns *exchanges, const Causes *causes,
                     const Objects *objects);

/* Finds the requests themselves: which reads and writes of a server's end belong together. */
#pragma once

#include "graphsh/requests/requests.h"

typedef struct {
    GArray *requests; /* Request, with what its reads and writes alone can tell */
    /* By invocation: the request that it read or answered, or NO_ID. */
    RequestId *served;
    Bitset *server_ends;
} Turns;

Turns turns_find(const CallTree *tree, const Channels *channels);

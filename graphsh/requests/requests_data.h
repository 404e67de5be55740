/* For requests.c, request_calls.c and journey.c. */
#pragma once

#include "graphsh/requests/call_owners.h"

struct Requests {
    const CallTree *tree;
    const Channels *channels;
    const Exchanges *exchanges;
    const ThreadCalls *calls;
    Request *all;
    uint32_t count;
    RequestWork work;
    RequestLists passed;                                /* CallRange, in ThreadCalls.passed */
    CallOwners served;                                  /* all 0 if there is no request */
    RequestId *first_child, *next_sibling;              /* by request, or NO_ID */
    ExchangeId *first_backend_call, *next_backend_call; /* by request, and by exchange */
};

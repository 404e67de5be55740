/* For requests.c and journey.c. */
#pragma once

#include "graphsh/model/call_numbers.h"
#include "graphsh/requests/request_work.h"

struct Requests {
    const CallTree *tree;
    const Channels *channels;
    const Exchanges *exchanges;
    const ThreadCalls *calls;
    Request *all;
    uint32_t count;
    RequestWork work;
    RequestLists passed; /* CallRange, in ThreadCalls.passed */
    CallNumbers numbers;
    RequestId *served;                     /* by call number; NULL if there is no request */
    Bitset *shared;                        /* invocations; likewise */
    RequestId *first_child, *next_sibling; /* by request, or NO_ID */
    ExchangeId *first_backend_call, *next_backend_call; /* by request, and by exchange */
};

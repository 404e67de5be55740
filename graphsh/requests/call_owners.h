/* The request that each recorded call was made for. A request's calls mostly have consecutive
 * numbers, so this is kept for runs of them. */
#pragma once

#include "graphsh/model/call_numbers.h"
#include "graphsh/model/ranked_set.h"
#include "graphsh/requests/request_work.h"

typedef struct {
    CallNumbers numbers;
    RankedSet starts;  /* the call numbers at which a run begins */
    RequestId *owners; /* before the first run, and then by run; or NO_ID */
    Bitset *shared;    /* the invocations that were for several */
} CallOwners;

/* The lists have CallRanges, in ThreadCalls.all and in ThreadCalls.passed. */
CallOwners call_owners_find(const ThreadCalls *calls, uint32_t requests, const RequestLists *ranges,
                            const RequestLists *passed);
void call_owners_clear(CallOwners *owners); /* which may be all 0 */

/* Of a recorded call; of several requests, the first. Takes constant time. */
static inline RequestId call_owners_get(const CallOwners *owners, InvocationId id)
{
    return owners
        ->owners[ranked_set_count_through(&owners->starts, call_numbers_of(&owners->numbers, id))];
}

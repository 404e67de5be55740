/* Which locks tie one request to another. */
#pragma once

#include "graphsh/locks/facts.h"
#include "graphsh/requests/requests.h"

/* By object: for how many requests it was asked for, by their servers or their clients. Takes
 * linear time. The caller frees it. */
uint32_t *lock_requests_count(const LockFacts *facts, const Requests *requests);

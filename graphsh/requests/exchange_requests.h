/* Requests as far as their exchanges alone show them. */
#pragma once

#include "graphsh/requests/request.h"

bool exchange_is_request(const Exchange *exchange);

/* Its latency is final, unless it is a one-way message. */
Request exchange_request(const CallTree *tree, const Exchanges *exchanges, ExchangeId id);

/* When a write that ended a message of that size had sent it, as from tree_call(). */
uint64_t write_sent_ns(const CallTree *tree, InvocationId write, uint64_t bytes);

/* Requests as far as their exchanges alone show them. */
#pragma once

#include "graphsh/requests/request.h"

bool exchange_is_request(const Exchange *exchange);

/* Its latency is final, unless it is a one-way message. */
Request exchange_request(const CallTree *tree, const Exchanges *exchanges, ExchangeId id);

/* Makes a request last at least until a message of its own had been sent. */
void request_extend(Request *request, const CallTree *tree, const MessageSpan *sent);

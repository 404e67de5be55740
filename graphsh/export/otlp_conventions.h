/* What OpenTelemetry's semantic conventions say of each protocol. */
#pragma once

#include "graphsh/requests/exchange.h"

#include <jansson.h>

/* Sets the attributes that follow from an exchange's protocol, operation and status, as keys of
 * `attributes`. "error.type" is among them if the status is an error at this end. */
void otlp_describe_protocol(const Exchange *exchange, json_t *attributes);
/* Sets those of its addresses. */
void otlp_describe_connection(const Exchange *exchange, const End *end, json_t *attributes);

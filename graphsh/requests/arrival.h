/* When an incoming exchange had arrived, which may be long before its server read it. */
#pragma once

#include "graphsh/requests/exchange_list.h"

/* Sets the arrival of an incoming exchange. `send` is the traced call that is known to have written
 * its first byte, or NO_ID. */
void arrival_find(ExchangeList *list, ExchangeId id, InvocationId send);

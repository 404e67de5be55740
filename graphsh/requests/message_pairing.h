/* Makes exchanges of the messages that the collector framed. */
#pragma once

#include "graphsh/requests/exchange_list.h"

/* Also sets `is_framed` in the reads and writes that have any message's bytes. */
void message_pairing_find_exchanges(ExchangeList *list);

/* Finds exchanges in the reads and writes that no message covers. The ends are taken to speak in
 * turn, and recorded waits show where one turn holds more than one message. */
#pragma once

#include "graphsh/requests/exchange_list.h"

void default_framer_find_exchanges(ExchangeList *list);

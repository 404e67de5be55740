/* When an incoming exchange had arrived, which may be long before its server read it. */
#pragma once

#include "graphsh/requests/exchange_list.h"

typedef struct ArrivalFinder ArrivalFinder;

ArrivalFinder *arrival_finder_new(ExchangeList *list);
void arrival_finder_free(ArrivalFinder *finder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ArrivalFinder, arrival_finder_free)

/* Sets the arrival of an incoming exchange. `send` is the traced call that is known to have written
 * its first byte, or NO_ID. Call it for the exchanges in the order of their ids. */
void arrival_find(ArrivalFinder *finder, ExchangeId id, InvocationId send);

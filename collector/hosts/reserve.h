/* The client's side of reserving: all the hosts that it wants, or none. */
#pragma once

#include "collector/hosts/gathering.h"

/* Afterwards the gathering has the sessions of the hosts that it holds, and no others. On failure
 * it has said what stood in the way at each host, and holds nothing. */
bool reserve_hosts(Gathering *gathering, GError **error);

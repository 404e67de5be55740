/* Puts every byte that went through a channel on one edge, once. A send's bytes go where its
 * deliveries went, and a read adds only the bytes that no recorded send explains. */
#pragma once

#include "graphsh/causes/channels.h"
#include "graphsh/topology/measurement.h"

void messages_count(const Measurement *measurement, const Channels *channels);

/* Moves what one Region's rings hold into the trace. Nothing in them is trusted. */
#pragma once

#include "collector/shim/readers.h"

void drain_all(Drain *drain);

void drain_ring(Drain *drain, RingReader *reader);

/* Starting: finding the collector and receiving the shared memory. */
#pragma once

#include "preload/state.h"

#pragma GCC visibility push(hidden)

/* Finds the real functions and the collector. Runs once, before there is a second thread. */
void shim_start(void);

/* Maps the memfd that comes on a socket. NULL on failure. */
Region *shim_receive_region(long socket);

/* Begins to record there. */
void shim_use_region(Region *region);

#pragma GCC visibility pop

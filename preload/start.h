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

/* Connects `socket` to the collector, and sends a message. The timeout holds for later calls too.
 */
bool shim_send_first(long socket, const void *bytes, size_t size, long timeout_ms);

/* Returns the message's size, or minus an error number. `*fd` is -1 if no descriptor came. */
long shim_receive(long socket, void *bytes, size_t size, int *fd);

#pragma GCC visibility pop

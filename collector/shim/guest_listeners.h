/* An abstract socket can be reached only from its own network namespace. So the collector also
 * listens in each one that a traced program is in, for as long as any process is there.
 * Call the last two functions with the recording's lock held. */
#pragma once

#include "collector/shim/connections.h"

#include <sys/types.h>

typedef struct GuestListeners GuestListeners;

GuestListeners *guest_listeners_new(Connections *connections, const char *address);
void guest_listeners_free(GuestListeners *guests);

/* Sees to it that this thread can connect. Any of our threads may call it. */
void guest_listeners_reach(GuestListeners *guests, pid_t tid);

/* Call a few times a second, in the main context. */
void guest_listeners_tick(GuestListeners *guests);

/* Talks to heddle, the keeper's client. It never waits longer than the shim would. */
#pragma once

#include "collector/breakpoints/keeper/task.h"

#include <poll.h>

bool client_open(void);

/* Returns false once heddle has closed the socket or died. */
bool client_is_open(void);

/* Call client_serve() when the descriptor is ready. */
struct pollfd client_pollfd(void);
void client_serve(void);

/* Returns an order to seize a process, for g_free(), or NULL. */
Order *client_next_seize(void);

/* Adds the ids of `task`, unless it is NULL. Waits until a REPORT_BORN is answered. */
void client_tell(Task *task, Report report);

/* Holds the task until heddle answers. Without an answer it gives 0, and counts a hit as lost. */
uint64_t client_ask(Task *task, Report report);

void client_tell_losses(void);

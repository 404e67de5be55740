/* The keeper's end of the socket. It never waits for heddle longer than the shim would. */
#pragma once

#include "collector/breakpoints/keeper/task.h"

#include <poll.h>

bool line_open(void);

/* False once heddle has said to let go, or died. */
bool line_is_open(void);

/* What to poll for, and what to do then. */
struct pollfd line_wish(void);
void line_serve(void);

/* An order to take a process, if one has come. */
bool line_next_take(OrderKind *kind, pid_t *pid);

/* Fills in the task's ids. With `task` NULL it is about none. A birth is waited for. */
void line_tell(Task *task, Report report);

/* Holds the task until heddle answers. Without an answer it gives 0, and counts a hit as lost. */
uint64_t line_ask(Task *task, Report report);

void line_tell_losses(void);

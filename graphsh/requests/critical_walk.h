/* Finds a critical path from the recorded calls, going back in time from the reply. */
#pragma once

#include "graphsh/requests/critical_step.h"
#include "graphsh/requests/requests.h"

/* Of CriticalStep, in order. Here `running` is all the time in which no recorded call waited, and
 * the steps have no function or stall yet. */
GArray *critical_walk(Context *context, const Request *request, const Journey *journey);

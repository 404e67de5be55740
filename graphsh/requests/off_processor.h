/* Takes out of a critical path's running steps the time in which their threads did not run. */
#pragma once

#include "graphsh/model/context.h"
#include "graphsh/requests/critical_step.h"

/* Returns a new path over the same time. A trace tells how much of the time between two calls was
 * spent off the processor, but not when, so that part is put first. */
GArray *off_processor_split(Context *context, const GArray *path);

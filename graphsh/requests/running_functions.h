/* Which functions ran in the steps of a critical path, by probes or else by samples. */
#pragma once

#include "graphsh/requests/critical_step.h"
#include "graphsh/requests/requests.h"

/* Sets `running`, `function` and `function_ran` in each step. */
void running_functions_name(Context *context, const Journey *journey, GArray *path);

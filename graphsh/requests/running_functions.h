/* Which functions ran in the steps of a critical path, by probes or else by samples. */
#pragma once

#include "graphsh/requests/critical_step.h"
#include "graphsh/requests/requests.h"

/* Sets `running`, `function` and `function_ran` in each step. */
void running_functions_name(Context *context, const Journey *journey, GArray *path);

/* The function that samples show ran longest in a step, if they account for half of it; or NO_ID.
 */
TreeFunctionId running_functions_sampled(Context *context, const CriticalStep *step);

/* A call's nearest caller that has a name, or NO_ID. */
TreeFunctionId running_functions_caller(const CallTree *tree, InvocationId call);

/* What the thread of a `queued` step did meanwhile. */
#pragma once

#include "graphsh/requests/critical_step.h"
#include "graphsh/requests/requests.h"

/* Each is NO_ID unless it accounts for half of the step. */
typedef struct {
    RequestId request;
    InvocationId call;       /* the thread was in this call */
    TreeFunctionId function; /* its nearest named caller; without a call, what samples show ran */
} QueuedBehind;

/* Takes time in proportion to the thread's calls and samples within the step. */
QueuedBehind queued_behind_find(Context *context, const CriticalStep *step);

/* Appends "behind another request's DEBUG, in nanosleep under debugCommand", or as much of that as
 * is known. The words name no thread and no request's number. */
void queued_behind_append(Context *context, const QueuedBehind *behind, GString *text);

/* Which watched functions ran in the steps of a critical path. */
#pragma once

#include "graphsh/requests/critical.h"

enum { MAX_RUNNING_FUNCTIONS = 3 };

typedef struct {
    TreeFunctionId function;
    uint64_t self_ns; /* within the step, without the watched functions that it called */
    DurationBounds bounds;
} RunningFunction;

typedef struct {
    uint32_t count;
    RunningFunction longest[MAX_RUNNING_FUNCTIONS];
} RunningFunctions;

/* By step of `path`; the caller frees it. Only running steps have any. */
RunningFunctions *running_functions_find(Context *context, RequestId id, const GArray *path);

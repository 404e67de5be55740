/* A thread's invocations that are still open, by the depth of their frames. */
#pragma once

#include "graphsh/model/stacks.h"

typedef struct {
    StackFrameId frame;
    InvocationId invocation;
} OpenFrame;

typedef struct {
    OpenFrame *open;
    uint32_t length, capacity;
} OpenPath;

/* Writes a stack's frames over the path, from the innermost out to the first that continues an
 * open invocation, so the cost is that of the new frames alone. Returns how many continue. */
static inline uint32_t overlay_stack(OpenPath *path, const StackFrame *frames,
                                     StackFrameId innermost, bool is_sample)
{
    uint32_t length = frames[innermost].depth + 1;
    if (length >= path->capacity) { /* with room to resume a call */
        path->capacity = 2 * length;
        path->open = g_renew(OpenFrame, path->open, path->capacity);
    }
    uint32_t reusable = is_sample ? path->length : MIN(path->length, length - 1);
    uint32_t kept = length;
    for (StackFrameId frame = innermost; kept > 0; frame = frames[frame].outer) {
        if (kept <= reusable && path->open[kept - 1].frame == frame)
            break;
        path->open[--kept].frame = frame;
    }
    path->length = length;
    return kept;
}

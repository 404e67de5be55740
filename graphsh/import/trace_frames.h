/* Brings a trace's functions and frames into the call tree. */
#pragma once

#include "graphsh/model/stacks.h"

TreeFunctionId trace_frames_map_function(const Trace *trace, Stacks *stacks, FunctionId id);

/* The tree's id for each FrameId. The caller frees the array. */
StackFrameId *trace_frames_map(const Trace *trace, Stacks *stacks);

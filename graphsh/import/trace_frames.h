/* Brings a trace's functions and frames into the call tree. */
#pragma once

#include "graphsh/model/stacks.h"

/* The tree's id for each FrameId. The caller frees the array. */
StackFrameId *trace_frames_map(const Trace *trace, Stacks *stacks);

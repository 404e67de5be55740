/* From a sample's registers and copy of the stack to a stack of the trace. */
#pragma once

#include "collector/capture/address_space.h"
#include "collector/sampling/records.h"
#include "preload/cpython.h"

/* NO_ID if the thread was running the shim's own code. Hold the recording's lock. */
StackId unwind_sample(Code *code, AddressSpace *space, const SampleRecord *sample,
                      CPythonGroups python);

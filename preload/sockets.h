#pragma once

#include "preload/call.h"
#include "preload/descriptors.h"

/* Records the entry of a call on `fd`, if that is in a watched group, and returns what it is. */
Descriptor call_enter_on(Call *call, int fd, uint64_t argument);

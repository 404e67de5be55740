#pragma once

#include "preload/call.h"
#include "preload/descriptors.h"

/* Records the entry of a call on a descriptor, if that is in a watched group, and returns what it
 * is. */
Descriptor call_enter_on_fd(Call *call);

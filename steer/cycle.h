/* Makes a call so as to bring about the plan's cycle, whose edges are known by their stacks. */
#pragma once

#include "steer/session.h"

long cycle_call(const Call *call);

/* Tells whether a call is its thread's next step. */
#pragma once

#include "steer/session.h"

/* That step, or NULL if the call is to be made freely. A call that contradicts the recording ends
 * the steering, and one that lies beyond the recording's end is held until it has ended. */
const Step *matching_find_step(SteeredThread *self, const Call *call);

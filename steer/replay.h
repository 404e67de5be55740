/* Makes a call in its recorded turn, and with its recorded outcome. */
#pragma once

#include "steer/session.h"

/* False if the recording has no part for this process. */
bool replay_start(void);

long replay_call(const Call *call);

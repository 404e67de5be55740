/* Which recorded process and thread the caller stands for. */
#pragma once

#include "steer/session.h"

/* Takes the place of a recorded image of this program. False if none is left. */
bool identity_claim_image(void);

/* NULL in a thread that the recording does not have. */
SteeredThread *identity_thread(void);

/* Makes a call that creates a thread or forks. The new thread is to be `child`, or NO_ID. */
long identity_create(const Call *call, uint32_t child);
long identity_fork(const Call *call, uint32_t child);

/* Ends the steering, and leaves heddle an account of why. */
#pragma once

#include "steer/session.h"

/* `expected` is the step that the thread should have taken, or NULL. Keeps errno. */
void depart(DepartureKind kind, const Call *call, const Step *expected);

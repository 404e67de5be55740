/* Lets a thread or the program go, and leaves heddle an account of the first time. */
#pragma once

#include "steer/session.h"

/* `expected` is the step that the thread should have taken, or NULL. Keeps errno. */
void depart(DepartureKind kind, const Call *call, const Step *expected);

/* Records CPython's GIL as the one lock that it is.
 *
 * It is a flag, with two mutexes and two conditions. A thread signals one condition as it lets go,
 * and the other when it has taken the GIL. Those two calls and the waits are recorded as calls of
 * the GIL itself, and the rest are left out. */
#pragma once

#include "preload/python_runtime.h"

#pragma GCC visibility push(hidden)

/* Comes before a call on an object that python_runtime_holds(). False if the call is to be recorded
 * as itself. */
bool python_gil_record(RowId id, uintptr_t object, const WrapperFrame *frame);

#pragma GCC visibility pop

/* What a program does through io_uring passes no boundary, so the trace says that it has one. */
#pragma once

#include "collector/capture/tracee.h"

void io_uring_note(const Tracee *tracee);

/* liburing makes its system calls without libc, so a ring shows only as a mapping. This looks for
 * one, ever less often, and returns whether a look was due. */
bool io_uring_look_for(Tracee *tracee, uint64_t now_ns);

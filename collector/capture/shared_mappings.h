/* Tells the trace which shared memory a process has where, so that a lock there is known by file
 * and offset. Nothing is written unless locks are watched. */
#pragma once

#include "collector/capture/tracee.h"

/* Reads all of them, from a process that may be running. They hold from `time_ns` on. */
void shared_mappings_read(Tracee *tracee, uint64_t time_ns);

/* `tid` is the thread that made the change, if that still waits, and else 0. */
void shared_mappings_change(Tracee *tracee, pid_t tid, const MappingChange *change,
                            uint64_t time_ns);

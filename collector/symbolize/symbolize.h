/* Adds what debug information says to a trace that is already written. */
#pragma once

#include "collector/capture/options.h"

int symbolize_main(const RecordOptions *options);

/* These two do nothing unless DEBUGINFOD_URLS is set. The trace is closed, and is whole whatever
 * the servers do. */

/* Returns within seconds. */
void symbolize_after_recording(const char *path, const DebugSearch *search);

/* Leaves the work to a process of its own, and returns at once. */
void symbolize_in_background(const char *path, const DebugSearch *search);

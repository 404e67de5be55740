/* Chooses how a program is recorded: by the shim, by breakpoints or from outside. */
#pragma once

#include "collector/capture/options.h"
#include "preload/layout.h"

#define WAY_BECAUSE_OF_GO "it is a Go program"

/* Why the program in this file should be watched from outside, as in "it is a Go program", or NULL.
 * The verdict says whether the shim could enter it. */
const char *way_outside_because(const char *path, Verdict verdict, const RecordOptions *options);

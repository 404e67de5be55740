/* Tells a signal sent to Heddle alone from one sent to its whole process group, which the program
 * has had too. The kernel does not say which, so an idle process in the group shows whether it was
 * signalled as well. */
#pragma once

#include <stdbool.h>

/* Call it with the signals in question blocked, before any thread starts. Returns a descriptor;
 * the probe ends when that is closed. */
int probe_start(void);

bool probe_saw(int probe, int signal_number);

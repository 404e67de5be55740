/* Finds the programs that were launched without the shim, such as a server that a script starts,
 * and watches them from outside from then on. */
#pragma once

#include "collector/cli/run.h"

/* Call it after each turn of the main loop. */
void launched_take_shimless(Run *run);

/* Answers a ProbeQuestion: gives a process the probes of the modules that are new in it, and tells
 * the user of the functions that cannot have one. Use it without the recording's lock. */
#pragma once

#include "collector/probes/installer.h"

/* Returns whether some function needs a breakpoint instead. */
bool probes_answer(Installer *installer, Choice *choice, ModulePlans *plans);

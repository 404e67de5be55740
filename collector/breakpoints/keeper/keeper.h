/* The process that owns ptrace. It knows addresses, and nothing of names or traces. */
#pragma once

#include "collector/breakpoints/keeper/protocol.h"

/* Returns once heddle has closed its socket or died, and every thread is detached. */
int keeper_main(void);

/* Reads a running JVM's flags, by the tables that HotSpot exports for debuggers. */
#pragma once

#include "collector/symbols/module.h"

#include <sys/types.h>

/* False too if it cannot be read. */
bool hotspot_flag_is_set(const Module *libjvm, uint64_t bias, pid_t tid, const char *flag);

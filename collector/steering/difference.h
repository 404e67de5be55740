/* Says where a replay first differed from its recording, after `taken` steps. */
#pragma once

#include "common/steering.h"

/* A thread made another call than it should have. */
void difference_say_departure(Plan *plan, const char *trace, uint32_t taken);

/* A thread has not taken its next step. `why` is as in "has ended". */
void difference_say_missing(Plan *plan, const char *trace, uint32_t taken,
                            const SteeredThread *late, const char *why);

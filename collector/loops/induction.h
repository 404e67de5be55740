/* Counts a loop's rounds, from a test that it passes before each, and a counter in that test. */
#pragma once

#include "collector/loops/execution.h"

/* Fills in the loop's Rounds, on which loops within it and after it may then rely. The result's
 * address and `is_relied_on` are left to the caller. */
SummaryLoop induction_count(Values *values, const ExecutedLoop *loop);

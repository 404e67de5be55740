/* Tells a function's cold parts from the functions that it jumps to, with or without symbols. */
#pragma once

#include "collector/probes/body.h"

/* Adds the unwind entry that covers `target` if it is a part of the function. A branch or an
 * exception of the function leads there, or with `is_guess` what seems to be a table's entry. */
void parts_follow(Body *body, uint64_t target, bool is_guess);

/* Whether the body's first part is itself a cold part, which begins without a frame. */
bool parts_belong_elsewhere(const Body *body);

/* Works out frame rules from machine code that has no unwind data, as musl's has none. */
#pragma once

#include "rule.h"

#include <stdbool.h>
#include <stddef.h>

/* How much code to give it on either side of the place. */
enum { INFERENCE_REACH = 8192 };

typedef struct {
    Rule rule;    /* RULE_CUT unless the code leaves no doubt */
    size_t start; /* of the function, as an offset in the code */
} InferredFrame;

/* `at` is the offset of a return address, or with `interrupted` of the next instruction to run. The
 * code should begin before that function does, and go on past its end. */
InferredFrame frame_infer(const uint8_t *code, size_t size, size_t at, bool interrupted);

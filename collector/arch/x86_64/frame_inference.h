/* Works out frame rules from machine code that has no unwind data, as musl's has none. */
#pragma once

#include "rule.h"

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    Rule rule;    /* RULE_CUT unless the code leaves no doubt */
    size_t start; /* of the function, as an offset in the code */
} InferredFrame;

/* All of a module's code, to which it keeps a reference. Making one takes a pass over that. */
typedef struct FrameInference FrameInference;
FrameInference *frame_inference_new(GBytes *code);
void frame_inference_free(FrameInference *inference);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FrameInference, frame_inference_free)

/* `at` is the offset of a return address, or with `interrupted` of the next instruction to run. */
InferredFrame frame_infer(const FrameInference *inference, size_t at, bool interrupted);

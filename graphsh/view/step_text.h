/* What the sequence view writes for one step. */
#pragma once

#include "graphsh/view/timeline.h"

typedef struct {
    GString *label;   /* "recv 72 B", "Pool::run" */
    GString *detail;  /* the object, and how long it waited */
    GString *tooltip; /* all that is known, a fact a line */
    bool is_shared;   /* with other requests */
} StepText;

/* As opposed to a recorded call of libc, which is written with its object and result. */
bool step_is_function(const Timeline *timeline, const LaneStep *step);

/* `key` is the letter of the lock that it takes, or "". */
StepText step_text_new(const Timeline *timeline, StepId id, const char *key);
/* "82% disk". The caller frees it. */
char *step_text_badge(const Timeline *timeline, const TimeShare *share);
/* For the row of a long share of the latency. Its label is the function that ran, or empty. */
StepText step_text_of_share(const Timeline *timeline, const TimeShare *share);
void step_text_clear(StepText *text);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StepText, step_text_clear)

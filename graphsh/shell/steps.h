/* A step is one command of the user's own, with all that it runs. It happens whole or not at all,
 * can be undone, and has the terminal to itself. */
#pragma once

#include "graphsh/shell/shell.h"

enum { MAX_UNDO_STEPS = 100 };

Steps *steps_new(Shell *shell);
void steps_free(Steps *steps);
/* From now on, each step says how large its results are, and Ctrl-C ends only the step. */
void steps_set_interactive(Steps *steps);

typedef bool StepFunction(Shell *shell, const void *data, GError **error);
/* Within another step it only calls the function. `title` is the command as typed. */
bool steps_run(Steps *steps, const char *title, StepFunction *function, const void *data,
               GError **error);
/* Marks the current step as an operator on that variable, even if it comes to change nothing. */
void steps_set_target(Steps *steps, const char *variable);

/* Takes back the last step that was an operator or changed something. */
bool steps_undo(Steps *steps, GError **error);

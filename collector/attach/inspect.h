/* Whether a process can be attached to, as far as can be told without disturbing it. */
#pragma once

#include "preload/layout.h"

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#define HELPER_NAME "heddle-attach"

/* These errors say why not, and what to do. The first asks only whether it is a living process. */
bool inspect_is_process(pid_t pid, GError **error);
/* The verdict is VERDICT_ENTERS, VERDICT_STATIC or VERDICT_FOREIGN. */
bool inspect_process(pid_t pid, Verdict *verdict, GError **error);

/* Fails if another program traces it. Heddle's own tracers get a moment to detach. */
bool inspect_untraced(pid_t pid, GError **error);

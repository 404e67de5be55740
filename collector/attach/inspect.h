/* Whether a process can be attached to, as far as can be told without disturbing it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#define HELPER_NAME "heddle-attach"

/* The error says why not, and what to do. */
bool inspect_process(pid_t pid, bool *is_static, GError **error);

/* Fails if another program traces it. Heddle's own tracers get a moment to detach. */
bool inspect_untraced(pid_t pid, GError **error);

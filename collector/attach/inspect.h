/* Whether a process can be attached to, as far as can be told without disturbing it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* The error says why not, and what to do. */
bool inspect_process(pid_t pid, bool *is_static, GError **error);

/* Only whether no other program traces it. Heddle's own helpers get a moment to let go. */
bool inspect_untraced(pid_t pid, GError **error);

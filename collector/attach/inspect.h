/* Whether a process can be attached to, as far as can be told without disturbing it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* The error says why not, and what to do. */
bool inspect_process(pid_t pid, bool *is_static, GError **error);

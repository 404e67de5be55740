/* The times that a user gives for a window. */
#pragma once

#include "graphsh/import/trace_set.h"

/* Each may be NULL. One is a time since recording began, as 90, 1.5m or 250ms; one before the end,
 * as -30s; a local time of day, as 14:03:07.25; or a date and time as in ISO 8601. Outlines the
 * set.
 */
bool window_times_parse(TraceSet *set, const char *from, const char *to, TraceWindow *window,
                        GError **error);

/* The options that give this window, as "--from 1.5 --to 2". The caller frees it. */
char *window_times_spell(const TraceWindow *window);

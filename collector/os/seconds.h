/* A length of time on a command line. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The result is above 0, and fits a guint as milliseconds. `option` is for the message. */
bool seconds_parse(const char *option, const char *value, double *seconds, GError **error);

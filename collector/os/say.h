/* Heddle's own messages, on stderr. */
#pragma once

#include <glib.h>

enum { EXIT_OWN_FAILURE = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

/* Prints one line, whatever characters the names in it have. */
void say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The same on stdout, for what the user asked to know. */
void say_answer(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* On a terminal, shows a line of ASCII in place of the last such line. Elsewhere does nothing. */
void say_progress(const char *format, ...) G_GNUC_PRINTF(1, 2);
void say_progress_end(void);

/* Says the error, and returns EXIT_OWN_FAILURE. */
int say_failure(const GError *error);

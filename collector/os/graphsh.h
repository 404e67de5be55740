/* Runs graphsh, which has every analysis of a trace. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* One word of a command. For g_free(). */
char *quote_for_graphsh(const char *word);

/* Runs one command of graphsh on a trace, and returns a memfd with what it printed, or -1. */
int graphsh_output(const char *trace, const char *command, bool as_json, GError **error);

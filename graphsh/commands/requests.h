/* For the commands that take a request's id. */
#pragma once

#include "graphsh/commands/request_tables.h"
#include "graphsh/requests/critical.h"
#include "graphsh/shell/shell.h"

/* The error says which ids there are. */
bool request_check_id(Shell *shell, RequestId id, GError **error);
/* The same for a word. `expected` begins the error for one that is no number. */
bool request_parse_id(Shell *shell, const char *word, const char *expected, RequestId *id,
                      GError **error);
/* The same for the value of --request, whose end must be in the graph that is called `name`. */
bool request_parse_in_graph(Shell *shell, const char *word, const Graph *graph, const char *name,
                            RequestId *id, GError **error);

/* Says on stderr what is in doubt about a request, if anything is. */
void request_note_doubts(Shell *shell, RequestId id);

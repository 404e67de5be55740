/* What commands say where requests are missing or in doubt. */
#pragma once

#include "graphsh/requests/request_selection.h"

/* Appends a sentence and a blank for each of a request's doubts, and if it may be partial. */
void request_notes_append_doubts(const Request *request, GString *text);

/* If the input's traffic is mostly not requests that can be told apart: why, and what to try, as
 * clauses. Else NULL. */
const char *request_notes_find_misfit(Context *context);

/* Why a glob selected no request, with the operations that there are. The caller frees it. */
char *request_notes_unmatched_operation(Context *context, const char *glob);

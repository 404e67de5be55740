/* For the commands that take a request's id. */
#pragma once

#include "graphsh/requests/critical.h"
#include "graphsh/shell/shell.h"
#include "graphsh/shell/table.h"

/* The error says which ids there are. */
bool request_check_id(Shell *shell, RequestId id, GError **error);

/* For a column of the time that the recorder took. */
Cell recorder_cell(uint64_t stalled_ns);

#define REQUEST_PARTIAL_NOTE \
    "Another thread may have worked on it unseen, as through a queue without a lock."
void request_note_if_partial(Shell *shell, RequestId id);

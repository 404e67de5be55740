/* For the commands that take a request's id. */
#pragma once

#include "graphsh/shell/shell.h"

/* The error says which ids there are. */
bool request_check_id(Shell *shell, RequestId id, GError **error);

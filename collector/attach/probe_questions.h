/* The helper's part in giving probes to a running process: it asks heddle, as the shim does for
 * modules that have yet to run, and carries out the orders. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* `announce` is called before each ProbeQuestion is sent on `socket`. The process runs, untraced,
 * while heddle plans. */
void probe_questions_ask(pid_t pid, int socket, bool (*announce)(int socket));

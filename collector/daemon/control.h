/* What `heddle ctl` and the daemon say to each other: one JSON object each way, on the socket that
 * programs join by. A request is {"command", "text"}; a reply has "error", or the command's facts.
 */
#pragma once

#include "collector/capture/options.h"

enum { MAX_MARK_BYTES = 1000, MAX_CONTROL_BYTES = 16384 };

/* `heddle daemon`, which returns the exit status, and `heddle ctl`. */
int daemon_main(const RecordOptions *options);
bool ctl_main(int argc, char **argv, GError **error);

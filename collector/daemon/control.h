/* What `heddle ctl` and the daemon say to each other: one JSON object each way, on the socket that
 * programs join by. A request is {"command", "text", "force"}; a reply has "error", or the
 * command's facts. The command "hello" begins the longer exchange of collector/hosts/protocol.h. */
#pragma once

#include "collector/capture/options.h"
#include "collector/hosts/protocol.h"

#define UNKNOWN_REQUEST "the daemon does not know that request; is it another version of heddle?"

enum { MAX_MARK_BYTES = 1000 };

/* A string of any bytes as valid JSON, or null for NULL. */
json_t *control_text(const char *text);

/* `fd` is -1 for none. */
bool control_send(int socket, const json_t *message, int fd);

/* `heddle daemon`, which returns the exit status, and `heddle ctl`. */
int daemon_main(const RecordOptions *options);
bool ctl_main(int argc, char **argv, GError **error);

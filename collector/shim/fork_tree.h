/* Serves one program image and the processes forked from it, which share a Region.
 * Call all but the last three with the recording's lock held. */
#pragma once

#include "collector/capture/task_table.h"
#include "collector/shim/server.h"

typedef struct Family Family;

/* Takes over `founder`. `ended` is called, on the server's thread, after its last process has.
 * The program is to be given `*shared_fd`, which the caller then closes. */
Family *family_new(Server *server, Tracee *founder, GHookFunc ended, void *context, int *shared_fd,
                   GError **error);

/* Drains it now, from the calling thread. */
void family_drain(Family *family);

/* Tells a trace that has just begun of its processes. */
void family_restate(Family *family);

bool family_has_ended(const Family *family);
/* Whether the process with this /proc/PID/maps is one of the family. */
bool family_is_mapped_in(const Family *family, const char *maps);

/* Ends its recording, if it has not ended. Its processes go on untraced. */
void family_free(Family *family);

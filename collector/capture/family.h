/* Serves one program image and the processes forked from it, which share a Region, on a thread of
 * its own. Call everything but family_free with the recording's lock held. */
#pragma once

#include "collector/capture/tracee.h"

typedef struct Family Family;

/* Takes over `founder`. `ended` is called, on the family's thread, after its last process has.
 * The program is to be given `*shared_fd`, which the caller then closes. */
Family *family_new(Tracee *founder, GHookFunc ended, void *context, int *shared_fd, GError **error);

/* Drains it now, from the calling thread. */
void family_drain(Family *family);

bool family_has_ended(const Family *family);

/* Whether this process is one of the family, by the kernel's word and not its own. */
bool family_has_process(const Family *family, pid_t pid);

/* Ends its recording, if it has not ended. Its processes go on untraced. */
void family_free(Family *family);

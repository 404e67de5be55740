/* Whether a process's seccomp filters let the shim in, and telling the shim of them. They are only
 * read: no filter is ever suspended or changed. */
#pragma once

#include "collector/attach/remote_call.h"
#include "preload/attachment.h"

/* Stops the process only if it has filters that can be read. The error completes "because". */
bool confinement_admits_shim(pid_t pid, GError **error);

/* Adds the filters of every thread to those that the shim runs its calls past. Every thread must be
 * stopped, and none at work in the shim. */
bool confinement_tell_shim(Seized *seized, Caller *caller, const Attachment *attachment,
                           GError **error);

/* How many filters the shim knows of. */
unsigned confinement_known_filters(const Remote *remote, const Attachment *attachment);

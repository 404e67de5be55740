/* The files that a process mapped before the shim could see it. */
#pragma once

#include "collector/attach/remote_call.h"
#include "preload/attachment.h"

/* Tells the shim where they are. All the process's threads must be stopped. */
bool mapped_files_tell(const Remote *remote, Caller *caller, const Attachment *attachment,
                       GError **error);

/* Gets the shim into a process. */
#pragma once

#include "collector/attach/walker.h"
#include "preload/attachment.h"

/* Does nothing if the shim is there. It stays for good: a thread may be in a wrapper at any time.
 */
bool loading_load_shim(Seized *seized, Walker *walker, const char *shim_path, GError **error);

/* Reads what the shim among the listed modules offers. Fails if it is another version's. */
bool loading_read_attachment(const Remote *remote, Attachment *attachment, GError **error);

/* Fails if that shim has a living collector. */
bool loading_check_unclaimed(const Remote *remote, const Attachment *attachment, GError **error);

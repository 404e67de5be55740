/* Puts probes into a running process, and takes them out. Each single write leaves a program that
 * runs rightly, so the tracer may be killed between any two. */
#pragma once

#include "collector/attach/walker.h"
#include "preload/attachment.h"

/* Stops every thread, has one map `file`, moves those that stand in the patches' bytes, and writes
 * the patches. The threads stay stopped. */
ProbeResult patching_put_in(Seized *seized, Walker *walker, const Attachment *attachment,
                            const ProbeOrder *order, int file);

/* Removes every patch that the shim has a record of. Every thread must be stopped. False, with
 * nothing removed, if a thread is in the way: let it run, and try again. */
bool patching_take_out(Seized *seized, Walker *walker, const Attachment *attachment);

/* Whether stubs were ever mapped, as they stay for good. */
bool patching_has_stubs(const Remote *remote, const Attachment *attachment);

/* Lets all threads run for a moment. */
void patching_pause(Seized *seized);

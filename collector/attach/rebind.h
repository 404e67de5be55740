/* Binds a process's calls to the shim's wrappers, and back. Its threads must be stopped, and its
 * modules listed.
 *
 * A slot is changed only if it holds the very function that a wrapper would call, so versions and
 * private lookup orders are kept, and nothing has to be remembered. A slot that is not bound yet,
 * like a module that is not loaded yet, gets the wrapper from the real function's symbol. */
#pragma once

#include "collector/attach/remote.h"
#include "preload/attachment.h"

/* `groups` has WATCH_ bits. Calls of other groups are bound back, if they went to the shim. */
bool rebind_to_shim(const Remote *remote, const Attachment *attachment, uint32_t groups,
                    GError **error);

/* With `has_stubs`, the calls by which unwinders find stubs keep their wrappers: a signal handler
 * that interrupted a stub may throw, or its thread be cancelled, long after the probes are out. */
bool rebind_to_real(const Remote *remote, const Attachment *attachment, bool has_stubs,
                    GError **error);

/* Descriptors and socket addresses, as a trace has them. */
#pragma once

#include "collector/capture/recording.h"
#include "preload/layout.h"

/* Completes the shim's description and writes it. `tid` is the thread that waits for this with the
 * descriptor open, or 0. Returns the descriptor's kind. */
DescriptorKind endpoints_add_descriptor(Recording *recording, ProcessId process, pid_t tid,
                                        const DescriptorNote *note, uint64_t time_ns);

/* Writes a description that is complete, in which an eventfd's inode is its identity. `path` may be
 * NULL. */
void endpoints_add_described(Recording *recording, ProcessId process, const DescriptorNote *note,
                             const char *path, uint64_t time_ns);

char *endpoints_format(const SocketAddress *address);

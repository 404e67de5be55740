/* Lets programs that have the shim join a recording, and keeps the file up to date. It runs in
 * GLib's default main context. */
#pragma once

#include "collector/capture/recording.h"

typedef struct Collector Collector;

/* Listens on an abstract socket of its own. `changed` is called in the main context whenever
 * collector_is_idle() or the writer's failure may have changed. */
Collector *collector_new(Recording *recording, GHookFunc changed, void *context, GError **error);

/* The value of SOCKET_VARIABLE that lets a program join. */
char *collector_invitation(const Collector *collector);

/* Whether no process is being traced, and none is about to be. */
bool collector_is_idle(Collector *collector);

/* Whether any program has joined. */
bool collector_was_joined(const Collector *collector);

/* The traced processes whose parents are not traced, as pid_t. */
GArray *collector_topmost_processes(Collector *collector);

/* Drains everything once more. Processes that are left go on untraced. */
void collector_free(Collector *collector);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Collector, collector_free)

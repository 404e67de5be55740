/* Watches the functions that the options and the defaults ask for: by probes, and where those
 * cannot be had, by breakpoints. Use it from GLib's default main context, without the recording's
 * lock. */
#pragma once

#include "collector/breakpoints/breakpoints.h"

typedef struct Watcher Watcher;

/* From now on it answers the collector's ProbeQuestions. Fails on a malformed pattern. `changed` is
 * as for breakpoints_new(), and may be NULL. */
Watcher *watcher_new(Collector *collector, const RecordOptions *options, GHookFunc changed,
                     void *context, GError **error);
/* Removes any breakpoints too. Call it before collector_free(). */
void watcher_free(Watcher *watcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Watcher, watcher_free)

bool watcher_wants_probes(const Watcher *watcher);

/* Answers a question about a process, whose orders go to `socket`. It sets no breakpoints. */
void watcher_put_probes(Watcher *watcher, pid_t pid, const ProbeQuestion *question, int socket);

/* Starts trap-keeper, unless it runs. NULL on failure. */
Breakpoints *watcher_start_breakpoints(Watcher *watcher, GError **error);
Breakpoints *watcher_breakpoints(const Watcher *watcher); /* or NULL */

/* From now on, processes that need breakpoints get them as they load their modules. */
void watcher_allow_breakpoints(Watcher *watcher);

/* Sets them in a process that has been found to need them, or whose ancestor has. */
bool watcher_set_breakpoints(Watcher *watcher, pid_t pid, GError **error);

/* Removes all breakpoints, allows no more, and says which patterns never matched. Call it before
 * collector_free(), and before anything else uses ptrace on the processes. */
void watcher_end_trace(Watcher *watcher);

/* Call it before code_forget_unheld(), and like that, with the lock. */
void watcher_forget_unheld(Watcher *watcher);

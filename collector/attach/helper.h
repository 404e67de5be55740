/* The process that does all of attaching's ptrace work. Whenever and however heddle ends, it
 * finishes the step that it is at, and restores the bindings and the code. */
#pragma once

#include "collector/breakpoints/watcher.h"

typedef struct Helper Helper;

/* Call it before any thread starts. */
Helper *helper_new(GError **error);

/* Whether the process's seccomp filters let the shim in. The error completes "because". */
bool helper_judge_filters(Helper *helper, pid_t pid, GError **error);

/* Starts recording one more process, and puts its probes in. It is no longer traced when this
 * returns.
 */
bool helper_attach(Helper *helper, Collector *collector, Watcher *watcher, const char *shim,
                   pid_t pid, GError **error);

/* For a static program, which must have a Tracee: only records where its threads are. */
bool helper_snapshot(Helper *helper, Capture *capture, pid_t pid, GError **error);

/* Returns once the bindings are restored. */
void helper_free(Helper *helper);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Helper, helper_free)

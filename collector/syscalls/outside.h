/* A source of events for where no shim can enter: the kernel reports a process's system calls, with
 * its stack and its sockets' bytes. Nothing is put into the process, and it is never stopped. Use
 * this from the main thread, without the recording's lock. */
#pragma once

#include "collector/capture/capture.h"

typedef struct Outside Outside;

/* The error says what the system lacks, as in "that needs root". `patterns` are those of --at, or
 * NULL; they are borrowed, and choose only among Go's functions. */
Outside *outside_new(Capture *capture, char *const *patterns, GError **error);

/* Takes a child that waits to exec. It is watched from that exec on, as are its descendants. */
bool outside_take_child(Outside *outside, pid_t pid, GError **error);

/* Takes a running process. It is watched from outside_begin() on, as is all that it then starts. */
void outside_take_running(Outside *outside, pid_t pid);
void outside_begin(Outside *outside);

/* Whether this process has been taken, or was started by one that is watched. */
bool outside_follows(Outside *outside, pid_t pid);

/* Appends the watched processes whose parents are not watched, as pid_t. */
void outside_add_topmost_processes(Outside *outside, GArray *pids);

/* Whether no process is being watched. */
bool outside_is_idle(Outside *outside);

/* Stops watching, and moves what is left into the trace. Call it before that is completed. */
void outside_free(Outside *outside);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outside, outside_free)

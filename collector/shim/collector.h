/* Lets programs that have the shim join a recording, and keeps the file up to date. It runs in
 * GLib's default main context. */
#pragma once

#include "collector/capture/capture.h"
#include "preload/probe_orders.h"

#include <sys/types.h>

typedef struct Collector Collector;

/* Listens on an abstract socket of its own. `changed` is called in the main context whenever
 * collector_is_idle() or the writer's failure may have changed. */
Collector *collector_new(Capture *capture, GHookFunc changed, void *context, GError **error);

typedef struct {
    GHookFunc changed;
    bool (*admits)(void *context, uid_t user);
    void (*joining)(void *context, pid_t pid); /* while it waits, before any of its own code */
    /* For a message that is no program's greeting. The socket is closed afterwards. */
    void (*answer)(void *context, int socket, uid_t user, const char *text, size_t size);
} CollectorHooks;

/* Takes over a socket that programs may reach without an invitation. */
Collector *collector_new_at(int listener, Capture *capture, const CollectorHooks *hooks,
                            void *context, GError **error);

/* `handle` is given each question of a shim's, and the socket to answer on. It may be NULL. */
typedef void ProbeHandler(void *context, int socket, pid_t pid, const ProbeQuestion *question);
void collector_set_probe_handler(Collector *collector, ProbeHandler *handle, void *context);

Capture *collector_capture(const Collector *collector);

/* Moves all that has been published into the trace. */
void collector_drain(Collector *collector);
/* The same, and writes the messages of all that it has drained, as for a snapshot. */
void collector_flush_messages(Collector *collector);

/* As capture_await_names(), but programs can join meanwhile, and `serve` is called whenever `fd`
 * (or -1) is readable. */
void collector_await_names(Collector *collector, int fd, GHookFunc serve, void *context);

/* For a recording that outlasts its traces. Processes stay joined in between. Ending fails if the
 * trace could not be written to its end. */
bool collector_begin_trace(Collector *collector, const char *path, TraceLimits limits,
                           GError **error);
bool collector_end_trace(Collector *collector, GError **error);

/* The value of SOCKET_VARIABLE that lets a program join. */
char *collector_invitation(const Collector *collector);

/* Takes in a running process. Returns the descriptor to give its shim, or -1. */
int collector_adopt(Collector *collector, pid_t pid, GError **error);

/* Whether no process is being traced, and none is about to be. */
bool collector_is_idle(Collector *collector);

/* Whether any program has joined. */
bool collector_was_joined(const Collector *collector);

/* Whether this process is traced, or has been launched by one that is and is about to join. */
bool collector_follows(const Collector *collector, pid_t pid);

/* The traced processes, according to /proc, as pid_t. */
GArray *collector_processes(Collector *collector);

/* The traced processes whose parents are not traced, as pid_t. */
GArray *collector_topmost_processes(Collector *collector);

/* Drains everything once more. Processes that are left go on untraced. */
void collector_free(Collector *collector);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Collector, collector_free)

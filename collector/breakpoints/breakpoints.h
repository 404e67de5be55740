/* Records calls by breakpoints: the chosen functions that have no probe, and the boundaries of
 * static programs. A helper process owns ptrace, and lets go of everything if this process dies.
 * Use it from GLib's default main context, without the recording's lock. */
#pragma once

#include "collector/probes/choice.h"
#include "collector/shim/collector.h"

#include <sys/types.h>

typedef struct Breakpoints Breakpoints;

/* Starts the helper. `choice` is borrowed. `changed` is called in the main context when
 * breakpoints_are_idle() becomes true. */
Breakpoints *breakpoints_new(Collector *collector, Choice *choice, GHookFunc changed, void *context,
                             GError **error);

/* The process that will trace. A child names it with PR_SET_PTRACER before it is taken. */
pid_t breakpoints_tracer(const Breakpoints *breakpoints);

/* Takes a child that waits to exec. It is watched from that exec on, as are its descendants, until
 * one executes a program that the shim enters. */
bool breakpoints_take_child(Breakpoints *breakpoints, pid_t pid, GError **error);

/* Takes every thread of a running process, which nobody else may be tracing: load the shim and
 * let go first. On failure the process is untouched. */
bool breakpoints_take_running(Breakpoints *breakpoints, pid_t pid, GError **error);

/* For a caller that keeps the main context waiting: serve whenever the descriptor is readable. It
 * is -1 if there is nothing to serve, or `breakpoints` is NULL. */
int breakpoints_fd(const Breakpoints *breakpoints);
void breakpoints_serve(void *breakpoints);

/* While heddle is busy, threads wait at their breakpoints for as long as it takes. */
void breakpoints_set_busy(Breakpoints *breakpoints, bool is_busy);

/* Call it before code_forget_unheld(), and like that, with the lock. */
void breakpoints_forget_unheld(Breakpoints *breakpoints);

/* Whether no process is being watched. */
bool breakpoints_are_idle(const Breakpoints *breakpoints);

/* Removes every breakpoint, and lets go. Call it before collector_free(),
 * and before anything else uses ptrace on those processes. */
void breakpoints_free(Breakpoints *breakpoints);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Breakpoints, breakpoints_free)

/* --sample: adds stacks weighted by CPU time to a recording. The kernel copies the registers and
 * the top of the stack, and they are unwound here, so nothing of it is in the program. Use it from
 * GLib's default main context, without the recording's lock. */
#pragma once

#include "collector/capture/capture.h"

#include <sys/types.h>

typedef struct Sampler Sampler;

/* Where the system forbids sampling, the error says what to change. */
Sampler *sampler_new(uint32_t hz, GError **error);

/* For samples that the user did not ask for: it will not say how many it took, or give advice. */
void sampler_keep_quiet(Sampler *sampler);

/* Call it once the recording has its trace, and before taking any process. */
void sampler_start(Sampler *sampler, Capture *capture);

/* Takes a child that waits to exec. It is sampled from that exec on, as are its descendants. */
bool sampler_take_child(Sampler *sampler, pid_t pid, GError **error);

/* Takes every thread of a running process, and those that they start, unless it has them. */
bool sampler_take_running(Sampler *sampler, pid_t pid, GError **error);

/* Whether the kernel would allow that. */
bool sampler_may_take(pid_t pid, GError **error);

/* Moves every sample so far into the trace. */
void sampler_catch_up(Sampler *sampler);

/* Whether no process is being sampled. */
bool sampler_is_idle(Sampler *sampler);

/* Appends the sampled processes whose parents are not sampled, as pid_t. */
void sampler_add_topmost_processes(Sampler *sampler, GArray *pids);

/* Catches up, says what the samples lack, and lets go. Call it before the trace is completed. */
void sampler_free(Sampler *sampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sampler, sampler_free)

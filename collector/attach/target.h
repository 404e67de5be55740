/* The processes that a command line's TARGET means: those that it names, and their descendants.
 * Heddle's own processes are never among them, unless they are given by pid. */
#pragma once

#include "collector/capture/options.h"

#include <sys/types.h>

typedef struct Target Target;

/* Looks up the ports, units and cgroups, and fails if one of them has no process. */
Target *target_new(const TargetOptions *options, GError **error);
void target_free(Target *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Target, target_free)

/* The pid_t of the processes that no earlier call has returned, parents before their children. */
GArray *target_take_new(Target *target);

/* Whether the user gave this very pid. */
bool target_was_given(const Target *target, pid_t pid);

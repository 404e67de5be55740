/* The process that does all of attaching's ptrace work. Whenever and however heddle ends, it
 * finishes the step that it is at, and restores the bindings. */
#pragma once

#include "collector/cli/run.h"

#define HELPER_NAME "heddle-attach"

typedef struct Helper Helper;

/* Call it before any thread starts. */
Helper *helper_new(GError **error);

/* Has the process join the run. It is free of ptrace again when this returns. */
bool helper_attach(Helper *helper, Run *run, pid_t pid, GError **error);

/* For a static program, which must have a Tracee: only records where its threads are. */
bool helper_look(Helper *helper, Run *run, pid_t pid, GError **error);

/* Returns once the bindings are restored. */
void helper_free(Helper *helper);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Helper, helper_free)

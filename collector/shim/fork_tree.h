/* Serves one program image and the processes forked from it, which share a Region.
 * Call all but the last three functions with the recording's lock held. */
#pragma once

#include "collector/capture/task_table.h"
#include "collector/shim/guest_listeners.h"
#include "collector/shim/server.h"

typedef struct ForkTree ForkTree;

/* Takes over `root`. `ended` is called, on the server's thread, after its last process has.
 * The program is to be given `*shared_fd`, which the caller then closes. An attach tells the
 * shim of the seccomp filters that it did not see installed. */
ForkTree *fork_tree_new(Server *server, GuestListeners *guests, Tracee *root, bool is_attached,
                        GHookFunc ended, void *context, int *shared_fd, GError **error);

/* Drains it now, from the calling thread. */
void fork_tree_drain(ForkTree *tree);

/* Tells a trace that has just begun of its processes. */
void fork_tree_restate(ForkTree *tree);

bool fork_tree_has_ended(const ForkTree *tree);
/* Whether the process with this /proc/PID/maps is in the tree. */
bool fork_tree_is_mapped_in(const ForkTree *tree, const char *maps);

/* Ends its recording, if it has not ended. Its processes go on untraced. */
void fork_tree_free(ForkTree *tree);

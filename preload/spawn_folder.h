/* The working folder in which a spawned child will look for its program. */
#pragma once

#include <spawn.h>

#pragma GCC visibility push(hidden)

/* AT_FDCWD if `actions` is NULL or changes no folder. Else a descriptor for spawn_folder_close(),
 * or minus an error number, which is as good as a folder with nothing in it. */
int spawn_folder_open(const posix_spawn_file_actions_t *actions);
void spawn_folder_close(int folder);

#pragma GCC visibility pop

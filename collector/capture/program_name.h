/* What a process's program is called. */
#pragma once

#include <sys/types.h>

/* The path of the symbolic link that it was started by, if that leads to `executable` (the target
 * of /proc/PID/exe); else `executable`. A script's is its interpreter's. For g_free(). */
char *program_name_find(pid_t pid, const char *executable);

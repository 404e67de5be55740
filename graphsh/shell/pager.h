/* The user's pager, as a child process that text is fed to. There is at most one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* PAGER, or else less or more. NULL if the user wants none. */
const char *pager_command(void);
bool pager_start(void);
bool pager_is_running(void);
/* False once the user has left it, or has pressed Ctrl-C. */
bool pager_write(const char *bytes, size_t size);
/* Waits until the user leaves it. False if the command could not be run. */
bool pager_finish(void);

/* glibc's functions, which other tools know by any of their internal names. */
#pragma once

#include <stdbool.h>

#define THREAD_START_NAME "::pthread_start_thread"
#define PROCESS_START_NAME "::__libc_start_main"

/* As function_name(), but a boundary has its public name: "::recv" for "__libc_recv". */
char *libc_public_name(const char *symbol);

/* Whether a name from libc_public_name() is one of libc's boundary calls. */
bool libc_is_boundary(const char *name);

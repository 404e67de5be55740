/* Heddle's names for the functions and modules that another tool has named. */
#pragma once

#include <stdbool.h>

#define THREAD_START_NAME "::pthread_start_thread"
#define PROCESS_START_NAME "::__libc_start_main"
#define KERNEL_MODULE "kernel"

/* The name, after "::" if it has no scope. A dot marks scope too. The caller frees it. */
char *scoped_name(const char *name);

/* "Log::write" for "Log::write(char const*) [clone .cold]"; "::recv" for "__libc_recv".
 * The caller frees it. */
char *native_function_name(const char *symbol);

/* "libzmq" for "/usr/lib/libzmq.so.5". The caller frees it. */
char *native_module_name(const char *path);

/* Whether a name from native_function_name() is one of libc's boundary calls. */
bool native_is_boundary(const char *name);

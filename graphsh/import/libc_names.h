/* glibc's functions, which other tools know by any of their internal names. */
#pragma once

#include <stdbool.h>

#define THREAD_START_NAME "::pthread_start_thread"
#define PROCESS_START_NAME "::__libc_start_main"

/* The part that a function has in making a system call that can be cancelled. */
typedef enum {
    CANCELLATION_NONE,
    CANCELLATION_POINT,  /* recv, or the futex wait of pthread_cond_wait */
    CANCELLATION_BRIDGE, /* __syscall_cancel, between those and the kernel */
} CancellationRole;

/* As function_name(), but a boundary has its public name: "::recv" for "__libc_recv". */
char *libc_public_name(const char *symbol);

/* Whether a name from libc_public_name() is one of libc's boundary calls. */
bool libc_is_boundary(const char *name);

/* Likewise takes a name from libc_public_name(). */
CancellationRole libc_cancellation_role(const char *name);

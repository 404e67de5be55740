/* A seccomp filter can kill the program for a system call that only the shim makes. So the shim
 * keeps each filter that it sees installed, and runs it before any call of its own. */
#pragma once

#include <stdbool.h>

bool sandbox_allows(long number, const long *arguments);

/* Whether the shim could start in a program that inherits the filters and knows nothing of them. */
bool sandbox_allows_start(void);

/* Call before the kernel is given `program`, a struct sock_fprog. */
void sandbox_add_filter(const void *program);

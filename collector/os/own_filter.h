/* The seccomp filter that heddle itself may run under. */
#pragma once

#include <stdbool.h>

bool own_filter_exists(void);

/* Whether it ends a process that makes this system call, as systemd's filters do. A child makes the
 * call with arguments of 0, so it must be one that then does nothing. */
bool own_filter_kills(long number);

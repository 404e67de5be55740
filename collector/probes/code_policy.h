/* Whether a process may be asked to make executable memory. The shim runs its calls past the
 * seccomp filters that it saw installed, but cannot read those that it inherited. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Whether such a filter, as systemd's MemoryDenyWriteExecute is, may refuse or punish the calls.
 * As many filters as Heddle has itself are taken for the same ones, and are tried in a child. */
bool code_policy_may_forbid(pid_t pid, uint32_t known_filters);

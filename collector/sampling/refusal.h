/* Why the system will not sample, and what to change. Those that return false have set `error`. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Finds what would not show as a failed call: a filter that kills, and a limit on the rate. */
bool refusal_foresee(uint32_t hz, GError **error);

/* `cause` is perf_event_open's errno, for a process or, with 0, for Heddle's own. */
bool refusal_of_counter(int cause, pid_t pid, GError **error);

/* `cause` is mmap's errno for the smallest rings that would do, of `bytes` in all. */
bool refusal_of_memory(int cause, size_t bytes, GError **error);

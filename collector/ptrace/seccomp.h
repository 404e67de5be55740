/* What the seccomp filters of a thread allow. The thread must be stopped for us. */
#pragma once

#include "preload/bpf_filter.h"
#include "registers.h"

#include <glib.h>

/* The kernel shows filters only to root, and only if that is under none itself. */
bool seccomp_may_read_filters(void);

/* A thread's BpfFilter, which may be none. NULL if they cannot be read. */
GPtrArray *seccomp_read_filters(pid_t tid);

bool seccomp_filters_allow(const GPtrArray *filters, long number, const long *arguments);

/* Filters that cannot be read are taken to forbid the call, unless Heddle has as many itself. */
bool seccomp_allows(pid_t tid, long number, const uint64_t arguments[SYSCALL_ARGUMENTS]);

/* An empty BpfFilter with room for `length` instructions, and the size of one. */
BpfFilter *seccomp_new_filter(unsigned length);
size_t seccomp_filter_bytes(const BpfFilter *filter);

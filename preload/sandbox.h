/* A seccomp filter can kill the program for a system call that only the shim makes. So the shim
 * keeps each filter that it sees installed, and runs it before any call of its own. */
#pragma once

#include "preload/bpf_filter.h"

/* A filter binds one thread and its descendants. Holding all threads to it errs on the safe side.
 * An attach adds those that came before the shim. */
extern _Atomic(BpfFilter *) sandbox_filters __attribute__((visibility("hidden")));

bool sandbox_allows(long number, const long *arguments);

/* Whether the shim could start in a program that inherits the filters and knows nothing of them. */
bool sandbox_allows_start(void);

/* Which of the calls that the shim can do without are forbidden, as a number of one digit. A
 * program that is launched inherits the filters unseen, and is given this instead. */
unsigned sandbox_bans(void);
void sandbox_inherit_bans(unsigned bans);

unsigned sandbox_filter_count(void);

/* Call it before the kernel is given the filter, which must never be freed. */
void sandbox_add_filter(BpfFilter *filter);

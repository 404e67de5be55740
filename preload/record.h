/* How each form of call is recorded. record_FORM makes the real call, and returns what that did. */
#pragma once

#include "preload/lock_fast_path.h"

#pragma GCC visibility push(hidden)

#define ROW(id, symbol, name, groups, role, form, ...) long record_##form(Call *call);
WRAPPED_CALLS
HOOKS
#undef ROW

/* For the same calls when they are made through syscall(). */
long futex_call(Call *call);
long mapping_call(const Call *call, RowId id, const long *arguments);
long memory_lock_all(const Call *call, int flags);

/* Call it before a futex call that may concern another process. */
void mappings_report_read_only(void);

bool threads_are_starting(void); /* whether one that was created has yet to run */

#pragma GCC visibility pop

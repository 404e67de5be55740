/* Makes boundaries of a program's own lock functions, as a recording does. */
#pragma once

#include "trace/scan.h"

/* `lock_functions` is LockFunction. It fails on a malformed pattern. */
bool own_lock_calls_mark(Scan *scan, const GPtrArray *lock_functions, GError **error);

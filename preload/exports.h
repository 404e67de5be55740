/* The wrappers of functions that only a newer libc has must exist exactly where those do: a program
 * that finds one by dlsym or a weak reference will call it. */
#pragma once

#pragma GCC visibility push(hidden)

/* Makes the shim's symbols agree with libc's, unless that has been done. */
void exports_update(void);

#pragma GCC visibility pop

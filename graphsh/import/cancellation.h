/* Since glibc 2.41, a cancellation point such as recv() makes its system call through up to three
 * shared functions. A trace ends at the boundary, and so do stacks from an older glibc. */
#pragma once

#include <glib.h>

/* Takes those functions out of an array of TextFrame, innermost first. */
void cancellation_drop_frames(GArray *frames);

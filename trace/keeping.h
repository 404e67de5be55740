/* Which records a window of a trace needs, and `--last` keeps. It is a column of the table of
 * records in records.c. */
#pragma once

#include "trace/format.h"

typedef enum {
    /* It defines an id or a name. It may refer to no thread and no call. */
    KEEP_ALWAYS = 1,
    /* It tells of a moment, and goes with its section. Its loader asks loader_covers(). */
    KEEP_IN_SECTION,
    /* Its first field is a thread, and each section restates it while that lives. Of those that
     * agree in their second field too, only the latest is restated. */
    KEEP_WITH_THREAD,
    /* Its first fields are a process and a handle, and each section restates the latest until the
     * descriptor's number is used again or the process ends. */
    KEEP_WITH_DESCRIPTOR,
} Keeping;

Keeping record_keeping(RecordType type);

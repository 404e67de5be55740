/* The name that ps shows for a process, as "gunicorn" where its program is python3. */
#pragma once

#include "trace/trace.h"

/* Its first thread's last name, or its program's file name where that is the same but for the
 * kernel's limit on length. "" if neither is known. Borrowed until the trace is closed. */
const char *trace_process_name(const Trace *trace, ProcessId id);

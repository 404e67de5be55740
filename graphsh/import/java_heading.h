/* The line that names a thread in a JVM's thread dump. */
#pragma once

#include "graphsh/import/regex.h"

typedef struct {
    Span name;
    Span id, address; /* Thread.threadId(), and the JVM's own object; either may be empty */
    uint32_t tid;     /* the kernel's, or 0 */
    bool is_virtual;
    bool has_bare_frames; /* without "at " */
} JavaHeading;

/* The name may hold anything, so `text` may be several lines. */
bool java_heading_parse(const char *text, JavaHeading *heading);

/* Whether a line could be the first of a heading. */
bool java_heading_may_begin(const char *line);

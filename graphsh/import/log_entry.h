/* What a journal, syslog, container runtime or CI service puts round each line of a program. */
#pragma once

#include "graphsh/import/regex.h"

typedef struct {
    GString *source;      /* the process or container that wrote the latest entry, or "" */
    bool is_partial;      /* that entry's line goes on in the next */
    bool has_breaks;      /* its message may hold line breaks and colours that were escaped */
    size_t bytes_to_skip; /* before the next line: the binary size of an exported message */
    bool has_fields;      /* it is a journal with a line for each field */
    bool is_pretty;       /* and those are JSON, with braces between the entries */
} LogEntry;

/* A quick test. If it fails, log_entry_read() would leave the line as it is. */
bool log_entry_may_be(const LogEntry *entry, const char *line);

/* Leaves only the message in `line`. A line of no log stays as it is. False for a line that holds
 * no message. */
bool log_entry_read(LogEntry *entry, GString *line);

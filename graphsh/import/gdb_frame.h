/* One frame of a gdb backtrace:  #N  [ADDRESS in] NAME (ARGUMENTS) [at FILE:LINE | from LIBRARY] */
#pragma once

#include "graphsh/import/scan.h"

typedef struct {
    bool has_address;
    bool is_mark; /* <signal handler called>, <function called from gdb>: it has only a name */
    uint64_t address;
    Span name, file, library; /* the last two may be empty */
    uint32_t line;
} GdbFrame;

/* If `line` begins as a frame does, gives its number and returns what follows; else NULL. */
const char *gdb_frame_number(const char *line, uint64_t *number);

/* Whether what follows the number is gdb's, though it may go on in the next line. */
bool gdb_frame_begins(const char *text);

/* Reads what follows the number. */
bool gdb_frame_parse(const char *text, GdbFrame *frame);

/* The lines of `strace -k`:
 *
 *     [PID] [TIME] NAME(ARGUMENTS) = RESULT
 *      > MODULE(NAME+OFFSET) [PLACE]
 */
#pragma once

#include "graphsh/import/scan.h"

typedef enum {
    STRACE_CALL,   /* all of one, its beginning, or "<... NAME resumed>" */
    STRACE_SIGNAL, /* --- SIGCHLD {...} --- */
    STRACE_EXIT,   /* +++ exited with 0 +++ */
} StraceKind;

typedef struct {
    StraceKind kind;
    uint32_t tid; /* 0 if the line has none */
    Span command; /* with -Y */
    Span call;
} StraceHeading;

typedef struct {
    Span module, name, file; /* the last two may be empty */
    uint64_t offset, place;
    uint32_t line;
} StraceFrame;

/* The program's own output may come before a heading, and within it. */
bool strace_parse_heading(const char *line, StraceHeading *heading);

/* What follows ") = ", or NULL. */
const char *strace_result(const char *line);

/* How many more parentheses it opens than it closes. */
int strace_unclosed(const char *line);

/* Takes what follows "> ". */
bool strace_parse_frame(const char *text, StraceFrame *frame);

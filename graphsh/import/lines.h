/* The lines of a text file as people save it: any line ending, byte-order marks, terminal colours,
 * and bytes that are not UTF-8. */
#pragma once

#include "graphsh/import/importer.h"

typedef struct {
    const char *next, *end;
    GString *text;   /* the current line: UTF-8, without blanks at its end */
    uint64_t number; /* from 1 */
} Lines;

Lines lines_open(const Input *input);
void lines_close(Lines *lines);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Lines, lines_close)

bool lines_next(Lines *lines); /* false at the end */

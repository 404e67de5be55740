/* The lines of a text file as people save it: any line ending, byte-order marks, terminal colours,
 * and bytes that are not UTF-8. */
#pragma once

#include "graphsh/import/stream.h"

typedef struct {
    Stream *stream;
    bool keeps_all;  /* so that other Lines can read the stream from its start again */
    size_t next;     /* in what the stream holds */
    GString *text;   /* the current line: UTF-8, without blanks at its end */
    uint64_t number; /* from 1 */
} Lines;

Lines lines_open(Stream *stream);
void lines_close(Lines *lines);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Lines, lines_close)

/* False at the end, and with an error. */
bool lines_next(Lines *lines, GError **error);

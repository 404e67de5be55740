/* The lines of a text file as people save it: any line ending, byte-order marks, terminal colours,
 * bytes that are not UTF-8, and a log's prefix on each line.
 *
 * Where a log interleaves several processes, the lines of each come together. */
#pragma once

#include "graphsh/import/log_entry.h"
#include "graphsh/import/stream.h"

typedef struct {
    Stream *stream;
    bool keeps_all;    /* so that other Lines can read the stream from its start again */
    size_t next;       /* in what the stream holds */
    GString *text;     /* the current line: UTF-8, without blanks at its end */
    uint64_t number;   /* from 1 */
    uint32_t source;   /* which of a log's processes wrote it, or 0 */
    Regex *own_prefix; /* one that only this file has, or NULL; borrowed */

    uint64_t lines_read;
    LogEntry entry;
    GString *partial;    /* the start of a line that the log has split */
    GHashTable *sources; /* their names, to their numbers */
    uint32_t latest_source;
    GQueue ready, deferred; /* lines that come next, and lines that wait to be sorted by source */
    size_t deferred_bytes;
} Lines;

Lines lines_open(Stream *stream);
void lines_close(Lines *lines);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Lines, lines_close)

/* False at the end, and with an error. */
bool lines_next(Lines *lines, GError **error);

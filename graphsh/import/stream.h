/* The bytes of a file or pipe, a buffer at a time: unpacked if they are gzipped, and as UTF-8 if
 * they begin with UTF-16's byte-order mark. Messages of errors leave the file's name out. */
#pragma once

#include "graphsh/import/scan.h"

/* For what has to be held whole. */
#define MAX_UNPACKED_BYTES ((size_t)512 << 20)

typedef struct Stream Stream;

/* Takes the descriptor, and reads the first buffer. */
Stream *stream_open(int descriptor, GError **error);
void stream_close(Stream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stream, stream_close)

bool stream_is_gzipped(Stream *stream);

/* What has been read and not dropped. It moves when more is read. */
Span stream_held(const Stream *stream);
bool stream_has_ended(const Stream *stream);

/* Drops the first `used` bytes held, and reads on. */
bool stream_read(Stream *stream, size_t used, GError **error);

/* Holds all the rest, unless there are more than `limit` bytes. */
bool stream_read_all(Stream *stream, size_t limit, GError **error);

/* The file under a TraceWriter: its header, its compressed chunks, and how it stops. */
#pragma once

#include "trace/destination.h"
#include "trace/event_encoder.h"

typedef struct ChunkWriter ChunkWriter;

/* Writes the header. `max_bytes` is 0 for no limit but the disk's. */
ChunkWriter *chunk_writer_open(const char *path, uint64_t max_bytes, GError **error);
/* One with no file, for chunk_writer_pack(). */
ChunkWriter *chunk_writer_new_packer(void);
void chunk_writer_free(ChunkWriter *writer);

Destination *chunk_writer_destination(const ChunkWriter *writer);

/* Appends the spans, end to end, as one chunk; does nothing once writing has failed. */
void chunk_writer_append(ChunkWriter *writer, const ByteSpan *spans, size_t count);

/* A chunk that is not for this file. Empty once writing has failed. */
GBytes *chunk_writer_pack(ChunkWriter *writer, ByteSpan span);

uint64_t chunk_writer_size(const ChunkWriter *writer);

/* The bytes left for chunks under the size limit, and on the disk. */
uint64_t chunk_writer_room(const ChunkWriter *writer);

const char *chunk_writer_failure(const ChunkWriter *writer);

/* Writes `size` bytes of `fd` and then `ending` to `path`, which is opened as a Destination. */
bool trace_copy(int fd, uint64_t size, const void *ending, size_t ending_size, const char *path,
                GError **error);

/* The file under a TraceWriter: its header, its compressed chunks, and how it stops. */
#pragma once

#include "trace/destination.h"
#include "trace/event_encoder.h"
#include "trace/extent.h"

typedef struct ChunkWriter ChunkWriter;

/* Writes the header. `max_bytes` is 0 for no limit but the disk's. */
ChunkWriter *chunk_writer_open(const char *path, uint64_t max_bytes, GError **error);
/* One with no file, for chunk_writer_pack(). */
ChunkWriter *chunk_writer_new_packer(void);
void chunk_writer_free(ChunkWriter *writer);

Destination *chunk_writer_destination(const ChunkWriter *writer);

/* Appends the spans, end to end, as one chunk; does nothing once writing has failed. */
void chunk_writer_append(ChunkWriter *writer, ChunkKind kind, const ByteSpan *spans, size_t count);

/* Lets chunk_writer_trim() drop sections. Fails unless the file is an ordinary one. */
bool chunk_writer_allow_trimming(ChunkWriter *writer, GError **error);
/* The next chunk begins a section, and all before it is no later than `time_ns`. */
void chunk_writer_mark_section(ChunkWriter *writer, uint64_t time_ns);
/* As chunk_trimmer_run(). A failure stops the writer. */
void chunk_writer_trim(ChunkWriter *writer, uint64_t keep_ns, bool at_once);
/* The offset of the first section that chunk_writer_trim() would keep, or 0. */
uint64_t chunk_writer_first_kept(const ChunkWriter *writer, uint64_t keep_ns);

/* A lasting chunk that is not for this file. Empty once writing has failed. */
GBytes *chunk_writer_pack(ChunkWriter *writer, ByteSpan span);

uint64_t chunk_writer_size(const ChunkWriter *writer);

/* The bytes left for chunks under the size limit, and on the disk. */
uint64_t chunk_writer_room(const ChunkWriter *writer);

const char *chunk_writer_failure(const ChunkWriter *writer);

/* `path` is opened as a Destination. */
bool trace_copy(int fd, const TraceExtent *extent, const char *path, GError **error);

/* Where a file's chunks and sections lie, and reading them. Any number of threads may share one. */
#pragma once

#include "trace/bytes.h"
#include "trace/format.h"

#include <glib.h>

typedef struct {
    uint64_t offset; /* of its head */
    uint32_t length; /* of what follows that */
    ChunkKind kind;
} ChunkPlace;

static inline ChunkPlace chunk_place(const uint8_t *head, uint64_t offset)
{
    return (ChunkPlace){offset, head[0] | (uint32_t)head[1] << 8 | (uint32_t)head[2] << 16,
                        head[3]};
}

static inline uint64_t chunk_end(const ChunkPlace *chunk)
{
    return chunk->offset + CHUNK_HEAD_BYTES + chunk->length;
}

/* What a section's first record says of all that comes before it. */
typedef struct {
    uint64_t latest_ns;
    uint64_t earliest_ns; /* in the section just before */
    uint64_t calls, events, messages;
    uint32_t threads, context_pointers;
} SectionStart;

SectionStart section_start_read(Bytes *in);

typedef struct {
    SectionStart start;
    uint64_t offset;
} Section;

typedef struct {
    char *name;    /* for messages */
    int fd;        /* or -1 */
    GBytes *bytes; /* if there is no descriptor */
    uint64_t size;
    uint32_t version;  /* 0 if the header is cut short */
    GArray *chunks;    /* ChunkPlace: up to the first that cannot be one */
    uint64_t end;      /* of the last of those */
    const char *fault; /* what is wrong with the chunk at `end`, or NULL if the file ends there */
    GArray *sections;  /* Section. A file's very first has no record, and is not here. */
} ChunkIndex;

/* Takes the descriptor of an ordinary file, or else the bytes. */
ChunkIndex *chunk_index_new(const char *name, int fd, GBytes *bytes, GError **error);
void chunk_index_hold_in_memory(ChunkIndex *index);
void chunk_index_free(ChunkIndex *index);

/* One thread's buffers. */
typedef struct ChunkUnpacker ChunkUnpacker;

ChunkUnpacker *chunk_unpacker_new(void);
void chunk_unpacker_free(ChunkUnpacker *unpacker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ChunkUnpacker, chunk_unpacker_free)

typedef struct {
    Bytes content;  /* good until the unpacker's next use; bad if it cannot be had */
    int read_error; /* an error number, or 0 */
} UnpackedChunk;

UnpackedChunk chunk_unpack(ChunkUnpacker *unpacker, const ChunkIndex *index,
                           const ChunkPlace *chunk);

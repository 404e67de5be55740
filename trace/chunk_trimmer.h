/* Drops a file's older sections while it is being written. The rest is copied to a new file a
 * little at a time, so that the recorder never pauses for long, and that then takes its place. */
#pragma once

#include "trace/chunk_index.h"
#include "trace/destination.h"

typedef struct ChunkTrimmer ChunkTrimmer;

/* `destination` is an ordinary file, and outlives the trimmer. */
ChunkTrimmer *chunk_trimmer_new(Destination *destination);
void chunk_trimmer_free(ChunkTrimmer *trimmer);

/* A section begins at this offset, and all before it is no later than `time_ns`. */
void chunk_trimmer_add_section(ChunkTrimmer *trimmer, uint64_t offset, uint64_t time_ns);

/* The offset of the last section that begins by this time, or 0. */
uint64_t chunk_trimmer_find_section(const ChunkTrimmer *trimmer, uint64_t time_ns);

/* Does some of the work of dropping what lies before `keep_ns`, once that is half of the file; or
 * with `at_once`, all of it. When the destination has another file, *size is that one's. Returns 0
 * or an error number. */
int chunk_trimmer_run(ChunkTrimmer *trimmer, uint64_t keep_ns, bool at_once, uint64_t *size);

/* A copy of a file that leaves out the sections before an offset. */
typedef struct {
    int from, to;
    uint64_t first_kept;
    uint64_t read, written;
} TrimmedCopy;

/* Goes on until `read` has reached `end`, or passed it by part of a chunk that lies before
 * `first_kept`. Returns 0 or an error number. */
int trimmed_copy_advance(TrimmedCopy *copy, uint64_t end);

#include "trace/chunk_trimmer.h"

#include "common/arrays.h"
#include "common/order.h"
#include "trace/disk_space.h"

#include <errno.h>
#include <sys/sendfile.h>
#include <unistd.h>

/* Each step goes through this much, and through four times what was written since the last. */
enum { STEP_BYTES = 1 << 20, CATCH_UP_FACTOR = 4 };

typedef struct {
    uint64_t offset, time_ns;
} SectionPlace;

struct ChunkTrimmer {
    Destination *destination;
    GArray *sections;       /* SectionPlace */
    uint64_t lasting_bytes; /* at the file's start, which an earlier copy has left */
    uint64_t last_size;
    TrimmedCopy copy; /* `to` is -1 unless one is under way */
};

ChunkTrimmer *chunk_trimmer_new(Destination *destination)
{
    ChunkTrimmer *trimmer = g_new(ChunkTrimmer, 1);
    *trimmer = (ChunkTrimmer){destination, ARRAY_OF(SectionPlace), .copy.to = -1};
    return trimmer;
}

void chunk_trimmer_free(ChunkTrimmer *trimmer)
{
    g_array_unref(trimmer->sections);
    g_free(trimmer);
}

void chunk_trimmer_add_section(ChunkTrimmer *trimmer, uint64_t offset, uint64_t time_ns)
{
    g_array_append_vals(trimmer->sections, &(SectionPlace){offset, time_ns}, 1);
}

uint64_t chunk_trimmer_find_section(const ChunkTrimmer *trimmer, uint64_t time_ns)
{
    const SectionPlace *sections = (const SectionPlace *)trimmer->sections->data;
    const uint32_t count = BISECT(i, 0, trimmer->sections->len, sections[i].time_ns <= time_ns);
    return count ? sections[count - 1].offset : 0;
}

static int copy_bytes(TrimmedCopy *copy, uint64_t end)
{
    while (copy->read < end) {
        const ssize_t sent = sendfile(copy->to, copy->from, &(off_t){(off_t)copy->read},
                                      MIN(end - copy->read, MAX_CHUNK_BYTES));
        if (sent <= 0)
            return sent < 0 ? errno : ENODATA;
        copy->read += (uint64_t)sent;
        copy->written += (uint64_t)sent;
    }
    return 0;
}

int trimmed_copy_advance(TrimmedCopy *copy, uint64_t end)
{
    int cause = copy_bytes(copy, HEADER_BYTES);
    while (!cause && copy->read < MIN(copy->first_kept, end)) {
        uint8_t head[CHUNK_HEAD_BYTES];
        if (pread(copy->from, head, sizeof head, (off_t)copy->read) != sizeof head)
            return EIO;
        const ChunkPlace chunk = chunk_place(head, copy->read);
        if (chunk.kind == CHUNK_LASTING)
            cause = copy_bytes(copy, chunk_end(&chunk));
        else
            copy->read = chunk_end(&chunk);
    }
    return cause ?: copy_bytes(copy, end);
}

static int begin_copy(ChunkTrimmer *trimmer, uint64_t first_kept)
{
    const int fd = destination_begin_successor(trimmer->destination);
    trimmer->copy =
        (TrimmedCopy){destination_fd(trimmer->destination), fd, .first_kept = first_kept};
    return fd < 0 ? errno : 0;
}

static int end_copy(ChunkTrimmer *trimmer, uint64_t *size)
{
    const TrimmedCopy *copy = &trimmer->copy;
    if (!destination_take_successor(trimmer->destination))
        return errno;
    const uint64_t dropped = copy->read - copy->written;
    while (g_array_index(trimmer->sections, SectionPlace, 0).offset < copy->first_kept)
        g_array_remove_index(trimmer->sections, 0);
    FOR_EACH(SectionPlace, section, trimmer->sections)
        section->offset -= dropped;
    trimmer->lasting_bytes = copy->first_kept - dropped;
    trimmer->last_size = *size = copy->written;
    trimmer->copy.to = -1;
    return 0;
}

int chunk_trimmer_run(ChunkTrimmer *trimmer, uint64_t keep_ns, bool at_once, uint64_t *size)
{
    TrimmedCopy *copy = &trimmer->copy;
    const uint64_t step = STEP_BYTES + CATCH_UP_FACTOR * (*size - trimmer->last_size);
    trimmer->last_size = *size;
    const uint64_t first_kept = chunk_trimmer_find_section(trimmer, keep_ns);
    const uint64_t surplus = first_kept - MIN(first_kept, trimmer->lasting_bytes);
    const bool is_due = at_once ? surplus > 0 : copy->to < 0 && surplus > *size / 2;
    const int cause = is_due ? begin_copy(trimmer, first_kept) : 0;
    if (copy->to < 0)
        return cause;
    const uint64_t end = at_once ? *size : MIN(*size, copy->read + step);
    if (end - copy->read > disk_space_room(disk_space_of(copy->to)))
        return ENOSPC;
    return trimmed_copy_advance(copy, end) ?: copy->read == *size ? end_copy(trimmer, size) : 0;
}

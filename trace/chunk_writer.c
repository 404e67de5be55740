#include "trace/chunk_writer.h"

#include "common/fail.h"
#include "trace/chunk_trimmer.h"
#include "trace/disk_space.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum {
    MAX_REASON_BYTES = 100, /* short enough for one-byte varints */
    STOP_CHUNK_BYTES = 160, /* kept free under the size limit, to say why the trace ends */
    MIN_SIZE_LIMIT = 4096,  /* holds the first chunk, which has the table of boundaries */
    OWN_BLOCK_BYTES = 512,  /* a span this long repays an entropy table of its own */
};

struct ChunkWriter {
    char *path;
    Destination *destination;
    int fd;                /* the destination's */
    ChunkTrimmer *trimmer; /* or NULL */
    uint64_t size, max_bytes;
    DiskSpace disk; /* when last looked at */
    ZSTD_CCtx *zstd;
    uint8_t *chunk;
    char *failure;
};

/* Returns 0, or an error number after taking back whatever part was written. */
static int write_whole(ChunkWriter *writer, const uint8_t *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(writer->fd, bytes + done, size - done);
        if (written > 0) {
            done += (size_t)written;
        } else if (written == 0 || errno != EINTR) {
            int cause = written == 0 ? ENOSPC : errno;
            if (ftruncate(writer->fd, (off_t)writer->size) == 0)
                lseek(writer->fd, (off_t)writer->size, SEEK_SET);
            return cause;
        }
    }
    writer->size += size;
    return 0;
}

static void put_u32(uint8_t *out, uint32_t number)
{
    number = GUINT32_TO_LE(number);
    memcpy(out, &number, sizeof number);
}

ChunkWriter *chunk_writer_new_packer(void)
{
    ChunkWriter *writer = g_new(ChunkWriter, 1);
    *writer =
        (ChunkWriter){.fd = -1, .zstd = ZSTD_createCCtx(), .chunk = g_malloc(MAX_CHUNK_BYTES)};
    ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, 1);
    /* Chance matches among the delays cost time and save nothing, so look for few. */
    ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_minMatch, 7);
    ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_hashLog, 8);
    ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_checksumFlag, 1);
    return writer;
}

ChunkWriter *chunk_writer_open(const char *path, uint64_t max_bytes, GError **error)
{
    if (max_bytes && max_bytes < MIN_SIZE_LIMIT) {
        fail(error, "a size limit of %" PRIu64 " bytes is too small: a trace needs at least %d",
             max_bytes, MIN_SIZE_LIMIT);
        return NULL;
    }
    g_autoptr(Destination) destination = destination_open(path, error);
    if (!destination)
        return NULL;
    DiskSpace disk = disk_space_of(destination_fd(destination));
    /* A modest limit is the user's way to record on a disk that is nearly full already. */
    if (max_bytes && max_bytes <= disk.free / 2)
        disk.reserve = MIN(disk.reserve, disk.free / 2);
    if (disk_space_room(disk) < MIN_SIZE_LIMIT) {
        g_autofree char *reason = disk_space_explain(disk);
        fail(error,
             "cannot write %s: %s; use another disk, or a --max-size of at most half of the "
             "%" PRIu64 "K that are free",
             path, reason, disk.free >> 10);
        return NULL;
    }

    ChunkWriter *writer = chunk_writer_new_packer();
    writer->path = g_strdup(path);
    writer->fd = destination_fd(destination);
    writer->destination = g_steal_pointer(&destination);
    writer->max_bytes = max_bytes ? max_bytes : UINT64_MAX;
    writer->disk = disk;

    uint8_t header[HEADER_BYTES] = FORMAT_MAGIC;
    put_u32(header + strlen(FORMAT_MAGIC), FORMAT_VERSION);
    int cause = write_whole(writer, header, sizeof header);
    if (cause) {
        fail(error, "cannot write %s: %s", path, g_strerror(cause));
        g_clear_pointer(&writer, chunk_writer_free);
    }
    return writer;
}

void chunk_writer_free(ChunkWriter *writer)
{
    g_clear_pointer(&writer->trimmer, chunk_trimmer_free);
    g_clear_pointer(&writer->destination, destination_free);
    ZSTD_freeCCtx(writer->zstd);
    g_free(writer->chunk);
    g_free(writer->failure);
    g_free(writer->path);
    g_free(writer);
}

Destination *chunk_writer_destination(const ChunkWriter *writer)
{
    return writer->destination;
}

/* Builds the chunk in writer->chunk. Returns its size, or a zstd error code. */
static size_t compress(ChunkWriter *writer, ChunkKind kind, const ByteSpan *spans, size_t count)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += spans[i].size;
    ZSTD_CCtx_reset(writer->zstd, ZSTD_reset_session_only);
    ZSTD_CCtx_setPledgedSrcSize(writer->zstd, total);

    ZSTD_outBuffer out = {writer->chunk, MAX_CHUNK_BYTES, CHUNK_HEAD_BYTES};
    for (size_t i = 0; i < count; i++) {
        ZSTD_inBuffer in = {spans[i].start, spans[i].size, 0};
        ZSTD_EndDirective then = in.size >= OWN_BLOCK_BYTES ? ZSTD_e_flush : ZSTD_e_continue;
        /* One call is enough, as the output has room for the worst case. */
        size_t status =
            ZSTD_compressStream2(writer->zstd, &out, &in, i + 1 == count ? ZSTD_e_end : then);
        if (ZSTD_isError(status))
            return status;
    }
    put_u32(writer->chunk, (uint32_t)(out.pos - CHUNK_HEAD_BYTES) | (uint32_t)kind << 24);
    return out.pos;
}

/* Even a full disk often has room for this, as the failed chunk was truncated. */
static void stop(ChunkWriter *writer, const char *reason)
{
    writer->failure = g_strdup_printf("stopped writing %s: %s", writer->path, reason);
    uint8_t length = (uint8_t)MIN(strlen(reason), MAX_REASON_BYTES);
    uint8_t head[] = {RECORD_STOP, (uint8_t)(length + 1), length};
    size_t size =
        compress(writer, CHUNK_LASTING, (ByteSpan[]){{head, sizeof head}, {reason, length}}, 2);
    if (!ZSTD_isError(size))
        write_whole(writer, writer->chunk, size);
}

static uint64_t room_under_limit(const ChunkWriter *writer)
{
    return writer->max_bytes - STOP_CHUNK_BYTES - writer->size;
}

static uint64_t room_on_disk(const ChunkWriter *writer)
{
    return MAX(disk_space_room(writer->disk), STOP_CHUNK_BYTES) - STOP_CHUNK_BYTES;
}

void chunk_writer_append(ChunkWriter *writer, ChunkKind kind, const ByteSpan *spans, size_t count)
{
    if (writer->failure)
        return;
    size_t size = compress(writer, kind, spans, count);
    /* Free space is measured again, since other programs write to the disk too. */
    writer->disk.free = disk_space_of(writer->fd).free;
    if (ZSTD_isError(size)) {
        stop(writer, ZSTD_getErrorName(size));
    } else if (size > room_under_limit(writer)) {
        g_autofree char *reason =
            g_strdup_printf("the size limit of %" PRIu64 " bytes was reached", writer->max_bytes);
        stop(writer, reason);
    } else if (size > room_on_disk(writer)) {
        g_autofree char *reason = disk_space_explain(writer->disk);
        stop(writer, reason);
    } else {
        writer->disk.free -= size;
        int cause = write_whole(writer, writer->chunk, size);
        if (cause)
            stop(writer, g_strerror(cause));
    }
}

bool chunk_writer_allow_trimming(ChunkWriter *writer, GError **error)
{
    struct stat status;
    if (fstat(writer->fd, &status) != 0 || !S_ISREG(status.st_mode))
        return fail(error, "%s is not an ordinary file, so its older part cannot be dropped",
                    writer->path);
    writer->trimmer = chunk_trimmer_new(writer->destination);
    return true;
}

void chunk_writer_mark_section(ChunkWriter *writer, uint64_t time_ns)
{
    if (writer->trimmer && !writer->failure)
        chunk_trimmer_add_section(writer->trimmer, writer->size, time_ns);
}

void chunk_writer_trim(ChunkWriter *writer, uint64_t keep_ns, bool at_once)
{
    if (!writer->trimmer || writer->failure || !destination_has_its_name(writer->destination))
        return;
    const int cause = chunk_trimmer_run(writer->trimmer, keep_ns, at_once, &writer->size);
    writer->fd = destination_fd(writer->destination);
    /* At the end, the whole of a trace serves better than one that is marked as stopped. */
    if (cause && !at_once) {
        g_autofree char *reason =
            g_strconcat("its older part cannot be dropped: ", g_strerror(cause), NULL);
        destination_drop_successor(writer->destination);
        stop(writer, reason);
    }
}

uint64_t chunk_writer_first_kept(const ChunkWriter *writer, uint64_t keep_ns)
{
    return writer->trimmer ? chunk_trimmer_find_section(writer->trimmer, keep_ns) : 0;
}

GBytes *chunk_writer_pack(ChunkWriter *writer, ByteSpan span)
{
    size_t size = compress(writer, CHUNK_LASTING, &span, 1);
    return g_bytes_new(writer->chunk, writer->failure || ZSTD_isError(size) ? 0 : size);
}

uint64_t chunk_writer_size(const ChunkWriter *writer)
{
    return writer->size;
}

uint64_t chunk_writer_room(const ChunkWriter *writer)
{
    return writer->failure ? 0 : MIN(room_under_limit(writer), room_on_disk(writer));
}

const char *chunk_writer_failure(const ChunkWriter *writer)
{
    return writer->failure;
}

bool trace_copy(int fd, const TraceExtent *extent, const char *path, GError **error)
{
    if (file_is_open_as(path, fd))
        return fail(error, "cannot copy %s onto itself", path);
    g_autoptr(Destination) destination = destination_open(path, error);
    if (!destination)
        return false;
    TrimmedCopy copy = {fd, destination_fd(destination), .first_kept = extent->first_kept};
    gsize ending_size;
    const uint8_t *ending = g_bytes_get_data(extent->ending, &ending_size);
    int cause = 0;
    while (!cause && copy.read < extent->size) {
        const uint64_t left = extent->size - MAX(copy.read, copy.first_kept);
        if (!disk_space_check(copy.to, left + ending_size, path, error))
            return false;
        cause = trimmed_copy_advance(&copy, MIN(extent->size, copy.read + MAX_CHUNK_BYTES));
    }
    if (!cause)
        cause =
            write_whole(&(ChunkWriter){.fd = copy.to, .size = copy.written}, ending, ending_size);
    return cause ? fail(error, "cannot write %s: %s", path, g_strerror(cause))
                 : destination_publish(destination, error);
}

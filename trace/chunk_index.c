#include "trace/chunk_index.h"

#include "common/arrays.h"
#include "common/fail.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum { MAGIC_BYTES = sizeof FORMAT_MAGIC - 1, MAX_SECTION_START_BYTES = 4096 };

struct ChunkUnpacker {
    ZSTD_DCtx *zstd;
    GByteArray *packed, *content;
};

ChunkUnpacker *chunk_unpacker_new(void)
{
    ChunkUnpacker *unpacker = g_new(ChunkUnpacker, 1);
    *unpacker = (ChunkUnpacker){ZSTD_createDCtx(), g_byte_array_new(), g_byte_array_new()};
    return unpacker;
}

void chunk_unpacker_free(ChunkUnpacker *unpacker)
{
    ZSTD_freeDCtx(unpacker->zstd);
    g_byte_array_unref(unpacker->packed);
    g_byte_array_unref(unpacker->content);
    g_free(unpacker);
}

/* The range lies within the file's size. Returns 0 or an error number. */
static int read_at(const ChunkIndex *index, uint64_t offset, uint8_t *into, size_t size)
{
    if (index->bytes && size > 0)
        memcpy(into, (const uint8_t *)g_bytes_get_data(index->bytes, NULL) + offset, size);
    for (size_t done = 0; !index->bytes && done < size;) {
        const ssize_t got = pread(index->fd, into + done, size - done, (off_t)(offset + done));
        if (got <= 0)
            return got < 0 ? errno : ENODATA;
        done += (size_t)got;
    }
    return 0;
}

static uint32_t get_u32(const uint8_t *bytes)
{
    uint32_t number;
    memcpy(&number, bytes, sizeof number);
    return GUINT32_FROM_LE(number);
}

static bool has_checksum(const GByteArray *frame)
{
    enum { DESCRIPTOR_AT = 4, CHECKSUM_FLAG = 1 << 2 }; /* RFC 8878, 3.1.1.1.1 */
    return frame->len > DESCRIPTOR_AT && get_u32(frame->data) == ZSTD_MAGICNUMBER &&
           frame->data[DESCRIPTOR_AT] & CHECKSUM_FLAG;
}

UnpackedChunk chunk_unpack(ChunkUnpacker *unpacker, const ChunkIndex *index,
                           const ChunkPlace *chunk)
{
    const uint32_t length = chunk->length;
    GByteArray *packed = g_byte_array_set_size(unpacker->packed, length);
    const UnpackedChunk bad = {
        .content.bad = true,
        .read_error = read_at(index, chunk->offset + CHUNK_HEAD_BYTES, packed->data, length)};
    if (bad.read_error || !has_checksum(packed) ||
        ZSTD_findFrameCompressedSize(packed->data, length) != length)
        return bad;
    const unsigned long long size = ZSTD_getFrameContentSize(packed->data, length);
    if (size > (chunk->kind == CHUNK_SECTION ? MAX_SECTION_START_BYTES : MAX_CHUNK_BYTES))
        return bad;
    uint8_t *content = g_byte_array_set_size(unpacker->content, (guint)size + 1)->data;
    return ZSTD_decompressDCtx(unpacker->zstd, content, size, packed->data, length) == size
               ? (UnpackedChunk){.content = {content, content + size, false}}
               : bad;
}

SectionStart section_start_read(Bytes *in)
{
    SectionStart start;
    start.latest_ns = bytes_number(in);
    start.earliest_ns = bytes_number(in);
    start.calls = bytes_number(in);
    start.events = bytes_number(in);
    start.messages = bytes_number(in);
    start.threads = bytes_u32(in);
    start.context_pointers = bytes_below(in, INT32_MAX);
    return start;
}

static bool add_section(ChunkIndex *index, ChunkUnpacker *unpacker, const ChunkPlace *chunk)
{
    Bytes content = chunk_unpack(unpacker, index, chunk).content;
    if (content.bad || bytes_number(&content) != RECORD_SECTION)
        return false;
    Bytes fields = bytes_span(&content);
    const Section section = {section_start_read(&fields), chunk->offset};
    if (!fields.bad)
        g_array_append_val(index->sections, section);
    return !fields.bad;
}

static bool is_plausible(const ChunkIndex *index, const ChunkPlace *chunk)
{
    const ChunkKind kind = chunk->kind;
    return chunk->length > 0 && chunk->length <= MAX_CHUNK_BYTES &&
           (kind == CHUNK_LASTING ||
            (index->version > 1 &&
             (kind == CHUNK_TIMED || kind == CHUNK_SECTION || kind == CHUNK_CARRIED)));
}

/* Only the heads are read, and of sections their first records. Returns 0 or an error number. */
static int find_chunks(ChunkIndex *index)
{
    g_autoptr(ChunkUnpacker) unpacker = chunk_unpacker_new();
    for (index->end = HEADER_BYTES; index->end < index->size;) {
        uint8_t head[CHUNK_HEAD_BYTES];
        index->fault = "is cut short";
        if (index->size - index->end < sizeof head)
            return 0;
        const int cause = read_at(index, index->end, head, sizeof head);
        if (cause)
            return cause;
        const ChunkPlace chunk = chunk_place(head, index->end);
        if (is_plausible(index, &chunk) && chunk_end(&chunk) > index->size)
            return 0;
        index->fault = "is damaged";
        if (!is_plausible(index, &chunk) || index->chunks->len == INT32_MAX / sizeof(Section) ||
            (chunk.kind == CHUNK_SECTION && !add_section(index, unpacker, &chunk)))
            return 0;
        g_array_append_val(index->chunks, chunk);
        index->end = chunk_end(&chunk);
    }
    index->fault = NULL;
    return 0;
}

static bool read_index(ChunkIndex *index, GError **error)
{
    const char *name = index->name;
    uint8_t header[HEADER_BYTES];
    const size_t size = MIN(index->size, sizeof header);
    int cause = read_at(index, 0, header, size);
    if (cause)
        return fail(error, "cannot read %s: %s", name, g_strerror(cause));
    if (size == 0)
        return fail(error, "%s is not a Heddle trace: it is empty", name);
    if (memcmp(header, FORMAT_MAGIC, MIN(size, MAGIC_BYTES)) != 0)
        return fail(error, "%s is not a Heddle trace", name);
    if (size < sizeof header)
        return true;
    index->version = get_u32(header + MAGIC_BYTES);
    if (index->version == 0 || index->version > FORMAT_VERSION)
        return fail(error,
                    "%s is a trace of format version %u, and this Heddle reads up to version %d",
                    name, index->version, FORMAT_VERSION);
    cause = find_chunks(index);
    return !cause || fail(error, "cannot read %s: %s", name, g_strerror(cause));
}

ChunkIndex *chunk_index_new(const char *name, int fd, GBytes *bytes, GError **error)
{
    struct stat status = {.st_size = bytes ? (off_t)g_bytes_get_size(bytes) : 0};
    if (!bytes)
        fstat(fd, &status);
    ChunkIndex *index = g_new(ChunkIndex, 1);
    *index = (ChunkIndex){.name = g_strdup(name),
                          .fd = fd,
                          .bytes = bytes,
                          .size = (uint64_t)status.st_size,
                          .chunks = ARRAY_OF(ChunkPlace),
                          .sections = ARRAY_OF(Section)};
    if (!read_index(index, error))
        g_clear_pointer(&index, chunk_index_free);
    return index;
}

void chunk_index_hold_in_memory(ChunkIndex *index)
{
    g_autofree uint8_t *bytes = index->bytes ? NULL : g_try_malloc(index->size);
    if (!bytes || read_at(index, 0, bytes, index->size) != 0)
        return;
    index->bytes = g_bytes_new_take(g_steal_pointer(&bytes), index->size);
    close(index->fd);
    index->fd = -1;
}

void chunk_index_free(ChunkIndex *index)
{
    if (index->fd >= 0)
        close(index->fd);
    g_clear_pointer(&index->bytes, g_bytes_unref);
    g_array_unref(index->chunks);
    g_array_unref(index->sections);
    g_free(index->name);
    g_free(index);
}

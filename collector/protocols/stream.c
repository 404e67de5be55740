#include "collector/protocols/stream.h"

static void forget_call(Stream *stream, uint32_t index)
{
    stream->call_count--;
    memmove(&stream->calls[index], &stream->calls[index + 1],
            (stream->call_count - index) * sizeof *stream->calls);
}

void stream_begin_call(Stream *stream, CallId call)
{
    const uint64_t first_kept = stream->end - stream->size;
    while (stream->call_count > 1 && stream->calls[1].offset < first_kept)
        forget_call(stream, 0);
    /* The first two may have the byte before the kept ones, and the first of those. */
    if (stream->call_count == REMEMBERED_CALLS)
        forget_call(stream, 2);
    stream->calls[stream->call_count++] = (StreamCall){stream->end, call};
}

static void free_buffer(Stream *stream)
{
    if (!stream->buffer)
        return;
    explicit_bzero(stream->buffer, stream->capacity);
    g_clear_pointer(&stream->buffer, g_free);
    stream->capacity = 0;
}

/* Moves the kept bytes to a new buffer with room for `size`. realloc() would leave a copy. */
static void move_to_buffer(Stream *stream, size_t size)
{
    const size_t capacity = 2 * size;
    uint8_t *buffer = memcpy(g_malloc(capacity), stream->bytes, stream->size);
    free_buffer(stream);
    stream->bytes = stream->buffer = buffer;
    stream->capacity = capacity;
}

void stream_add(Stream *stream, const uint8_t *bytes, size_t size)
{
    if (stream->size == 0) {
        stream->bytes = bytes;
    } else {
        if ((size_t)(stream->bytes - stream->buffer) + stream->size + size > stream->capacity)
            move_to_buffer(stream, stream->size + size);
        memcpy((uint8_t *)stream->bytes + stream->size, bytes, size);
    }
    stream->size += size;
    stream->end += size;
}

void stream_keep(Stream *stream, uint64_t offset)
{
    if (offset >= stream->end || stream->size == 0) {
        free_buffer(stream);
        stream->size = 0;
        return;
    }
    const size_t dropped = stream->size - (size_t)(stream->end - offset);
    if (stream->buffer)
        explicit_bzero((uint8_t *)stream->bytes, dropped);
    stream->bytes += dropped;
    stream->size -= dropped;
    if (!stream->buffer)
        move_to_buffer(stream, stream->size);
}

void stream_skip(Stream *stream, uint64_t size)
{
    stream_keep(stream, stream->end);
    stream->end += size;
}

StreamPosition stream_position(const Stream *stream, uint64_t offset)
{
    uint32_t index = stream->call_count - 1;
    while (index > 0 && stream->calls[index].offset > offset)
        index--;
    const StreamCall *call = &stream->calls[index];
    return (StreamPosition){offset, call->call, (uint32_t)(offset - MIN(offset, call->offset))};
}

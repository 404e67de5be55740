#include "collector/protocols/stream.h"

/* The index of the call that moved this byte, or of the first if that one is forgotten. */
static uint32_t find_call(const Stream *stream, uint64_t offset)
{
    uint32_t low = 0, high = stream->call_count - 1;
    if (stream->calls[high].offset <= offset)
        return high;
    while (high - low > 1) {
        const uint32_t middle = (low + high) / 2;
        *(stream->calls[middle].offset <= offset ? &low : &high) = middle;
    }
    return low;
}

void stream_begin_call(Stream *stream, CallId call)
{
    if (stream->call_count > 0 && stream->calls[stream->call_count - 1].offset == stream->end)
        stream->call_count--; /* It moved nothing. */
    if (stream->call_count == stream->call_capacity && stream->call_count > 0) {
        const uint32_t first = find_call(stream, MAX(stream->end - stream->size, 1) - 1);
        stream->call_count -= first;
        memmove(stream->calls, stream->calls + first, stream->call_count * sizeof *stream->calls);
    }
    if (stream->call_count == stream->call_capacity) {
        stream->call_capacity = MAX(8, 2 * stream->call_capacity);
        stream->calls = g_renew(StreamCall, stream->calls, stream->call_capacity);
    }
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

void stream_clear(Stream *stream)
{
    free_buffer(stream);
    g_free(stream->calls);
    *stream = (Stream){0};
}

StreamPosition stream_position(const Stream *stream, uint64_t offset)
{
    const StreamCall *call = &stream->calls[find_call(stream, offset)];
    return (StreamPosition){offset, call->call, (uint32_t)(offset - MIN(offset, call->offset))};
}

#include "graphsh/import/stream.h"

#include "common/fail.h"
#include "graphsh/model/progress.h"

#include <errno.h>
#include <unistd.h>
#include <zlib.h>

enum { READ_BYTES = 128 << 10 };

struct Stream {
    gzFile file;
    GString *held;
    bool has_ended;
    GString *utf16; /* read and not yet converted; NULL for any other input */
    GIConv converter;
};

static bool read_into(Stream *stream, GString *buffer, GError **error)
{
    size_t before = buffer->len;
    g_string_set_size(buffer, before + READ_BYTES);
    int count = gzread(stream->file, buffer->str + before, READ_BYTES), problem, cause = errno;
    g_string_truncate(buffer, before + (size_t)MAX(count, 0));
    stream->has_ended = count < READ_BYTES;
    gzerror(stream->file, &problem);
    if (problem == Z_ERRNO)
        return fail(error, "cannot read it: %s", g_strerror(cause));
    if (problem != Z_OK)
        return fail(error, "its gzip data is %s", problem == Z_BUF_ERROR ? "cut short" : "damaged");
    return true;
}

/* A character that the buffer's end divides waits for the next buffer. */
static void convert(Stream *stream)
{
    char *from = stream->utf16->str;
    size_t left = stream->utf16->len, before = stream->held->len, room = 2 * left;
    char *to = g_string_set_size(stream->held, before + room)->str + before;
    while (g_iconv(stream->converter, &from, &left, &to, &room) == (gsize)-1 && errno == EILSEQ) {
        size_t length = (size_t)g_unichar_to_utf8(0xfffd, to);
        to += length;
        room -= length;
        from += 2;
        left -= 2;
    }
    g_string_truncate(stream->held, (size_t)(to - stream->held->str));
    g_string_erase(stream->utf16, 0, from - stream->utf16->str);
}

Stream *stream_open(int descriptor, GError **error)
{
    gzFile file = gzdopen(descriptor, "rb");
    if (!file) {
        fail(error, "cannot read it: %s", g_strerror(errno));
        close(descriptor);
        return NULL;
    }
    g_autoptr(Stream) stream = g_new(Stream, 1);
    *stream = (Stream){.file = file, .held = g_string_new(NULL)};
    if (!read_into(stream, stream->held, error))
        return NULL;
    bool is_little_endian = g_str_has_prefix(stream->held->str, "\xff\xfe");
    if (is_little_endian || g_str_has_prefix(stream->held->str, "\xfe\xff")) {
        stream->converter = g_iconv_open("UTF-8", is_little_endian ? "UTF-16LE" : "UTF-16BE");
        if ((intptr_t)stream->converter == -1) {
            fail(error, "this system cannot convert UTF-16; save it as UTF-8");
            return NULL;
        }
        stream->utf16 = stream->held;
        stream->held = g_string_new(NULL);
        convert(stream);
    }
    return g_steal_pointer(&stream);
}

void stream_close(Stream *stream)
{
    gzclose(stream->file);
    g_string_free(stream->held, true);
    if (stream->utf16) {
        g_string_free(stream->utf16, true);
        g_iconv_close(stream->converter);
    }
    g_free(stream);
}

bool stream_is_gzipped(Stream *stream)
{
    return !gzdirect(stream->file);
}

Span stream_held(const Stream *stream)
{
    return (Span){stream->held->str, stream->held->len};
}

bool stream_has_ended(const Stream *stream)
{
    return stream->has_ended;
}

bool stream_read(Stream *stream, size_t used, GError **error)
{
    progress_advance((uint64_t)MAX(gzoffset(stream->file), 0));
    if (used > 0)
        g_string_erase(stream->held, 0, (gssize)used);
    if (!read_into(stream, stream->utf16 ? stream->utf16 : stream->held, error))
        return false;
    if (stream->utf16)
        convert(stream);
    return true;
}

bool stream_read_all(Stream *stream, size_t limit, GError **error)
{
    while (!stream->has_ended && stream->held->len <= limit)
        if (!stream_read(stream, 0, error))
            return false;
    return stream->held->len <= limit ||
           fail(error, "it unpacks to more than the limit of %zu MiB", limit >> 20);
}

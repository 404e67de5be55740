/* The lines of HTTP/1 (RFC 9112). */
#pragma once

#include "collector/protocols/http_operation.h"

/* Only this much of a line is read. The rest of a longer one is passed over. */
enum { MAX_LINE_BYTES = 4096 };

typedef struct {
    Word text;   /* without its line ending */
    size_t size; /* with it; 0 if more bytes are needed, and `text` is then what there is */
    bool is_partial;
} Http1Line;

static inline Http1Line http1_line(const uint8_t *bytes, size_t size)
{
    const char *text = (const char *)bytes;
    const char *newline = memchr(text, '\n', MIN(size, MAX_LINE_BYTES));
    if (!newline)
        return size < MAX_LINE_BYTES ? (Http1Line){{text, size}, 0, false}
                                     : (Http1Line){{text, MAX_LINE_BYTES}, MAX_LINE_BYTES, true};
    const size_t length = (size_t)(newline - text);
    return (Http1Line){{text, length - (length > 0 && newline[-1] == '\r')}, length + 1, false};
}

typedef enum { START_INVALID, START_UNFINISHED, START_REQUEST, START_RESPONSE } Http1StartKind;

typedef struct {
    Http1StartKind kind;
    Word method, target; /* of a request */
    Word status;         /* of a response: three digits */
} Http1Start;

Http1Start http1_start(const Http1Line *line);
bool http1_is_standard_method(Word method);

/* What the header fields say about the body and the connection. It begins as zeros. */
typedef struct {
    uint64_t length;
    bool has_length, has_coding, is_chunked, expects_continue, upgrades_to_http2;
} Http1Fields;

/* A quick test that most fields fail, and that every field which is read passes. */
static inline bool http1_field_may_matter(Word line)
{
    const int initial = line.at[0] | 0x20;
    return initial == 'c' || initial == 't' || initial == 'e' || initial == 'u';
}

/* Returns false if the field leaves the body's length in doubt. */
bool http1_read_field(Http1Fields *fields, Word line);

bool http1_read_chunk_size(Word line, uint64_t *size);

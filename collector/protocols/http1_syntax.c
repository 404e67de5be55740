#include "collector/protocols/http1_syntax.h"

/* Offsets cannot overflow with lengths below this. */
#define MAX_LENGTH (UINT64_C(1) << 56)

static const char VERSION[] = "HTTP/1.";
enum { VERSION_BYTES = 8, STATUS_AT = VERSION_BYTES + 1, STATUS_END = STATUS_AT + 3 };

static Http1Start status_line(const Http1Line *line)
{
    const char *at = line->text.at;
    if (line->size == 0)
        return (Http1Start){.kind = START_UNFINISHED};
    if (line->text.size < STATUS_END || at[VERSION_BYTES] != ' ' ||
        (line->text.size > STATUS_END && at[STATUS_END] != ' '))
        return (Http1Start){.kind = START_INVALID};
    for (size_t i = STATUS_AT; i < STATUS_END; i++)
        if (!g_ascii_isdigit(at[i]))
            return (Http1Start){.kind = START_INVALID};
    return (Http1Start){.kind = START_RESPONSE, .status = {at + STATUS_AT, 3}};
}

static Http1Start request_line(const Http1Line *line)
{
    const Word text = line->text, method = {text.at, http_method_size(text)};
    if (line->size == 0 && method.size == text.size)
        return (Http1Start){.kind = START_UNFINISHED};
    if (method.size == 0 || method.size == text.size || text.at[method.size] != ' ')
        return (Http1Start){.kind = START_INVALID};
    if (line->size == 0)
        return (Http1Start){.kind = START_UNFINISHED};
    const Word rest = {text.at + method.size + 1, text.size - method.size - 1};
    const char *space = memchr(rest.at, ' ', rest.size);
    const Word target = {rest.at, space ? (size_t)(space - rest.at) : rest.size};
    if (!line->is_partial &&
        (rest.size < target.size + 1 + VERSION_BYTES ||
         memcmp(rest.at + rest.size - VERSION_BYTES, VERSION, VERSION_BYTES - 1) != 0))
        return (Http1Start){.kind = START_INVALID};
    return (Http1Start){.kind = START_REQUEST, .method = method, .target = target};
}

Http1Start http1_start(const Http1Line *line)
{
    const Word text = line->text;
    if (text.size >= VERSION_BYTES - 1 ? memcmp(text.at, VERSION, VERSION_BYTES - 1) == 0
                                       : memcmp(text.at, VERSION, text.size) == 0)
        return status_line(line);
    return request_line(line);
}

static inline bool is_named(Word text, const char *name)
{
    return text.size == strlen(name) && g_ascii_strncasecmp(text.at, name, text.size) == 0;
}

bool http1_is_standard_method(Word method)
{
    static const char *const methods[] = {
        "GET",     "HEAD",  "POST",  "PUT",    "DELETE",   "CONNECT",
        "OPTIONS", "TRACE", "PATCH", "QUERY",  "PROPFIND", "PROPPATCH",
        "MKCOL",   "COPY",  "MOVE",  "UNLOCK", "REPORT",   "PURGE",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++)
        if (is_named(method, methods[i]))
            return true;
    return false;
}

/* If the line is the field `name`, which is in lower case, gives the last item of its list. */
static inline bool last_item(Word line, const char *name, Word *item)
{
    const size_t colon = strlen(name);
    if (line.size <= colon || line.at[colon] != ':' || (line.at[0] | 0x20) != name[0])
        return false;
    for (size_t i = 1; i < colon; i++)
        if ((line.at[i] | 0x20) != name[i])
            return false;
    size_t end = line.size;
    while (g_ascii_isspace(line.at[end - 1]))
        end--;
    size_t start = end;
    while (start > colon + 1 && line.at[start - 1] != ',' && !g_ascii_isspace(line.at[start - 1]))
        start--;
    *item = (Word){line.at + start, end - start};
    return true;
}

static bool read_length(Http1Fields *fields, Word digits)
{
    uint64_t length = 0;
    for (size_t i = 0; i < digits.size; i++) {
        if (!g_ascii_isdigit(digits.at[i]) || length >= MAX_LENGTH)
            return false;
        length = length * 10 + (uint64_t)(digits.at[i] - '0');
    }
    if (digits.size == 0 || (fields->has_length && fields->length != length))
        return false;
    fields->has_length = true;
    fields->length = length;
    return true;
}

bool http1_read_field(Http1Fields *fields, Word line)
{
    Word item;
    if (last_item(line, "content-length", &item))
        return read_length(fields, item);
    if (last_item(line, "transfer-encoding", &item)) {
        fields->has_coding = !is_named(item, "identity");
        fields->is_chunked = is_named(item, "chunked");
    } else if (last_item(line, "expect", &item)) {
        fields->expects_continue = is_named(item, "100-continue");
    } else if (last_item(line, "upgrade", &item)) {
        fields->upgrades_to_http2 = is_named(item, "h2c");
    }
    return true;
}

bool http1_read_chunk_size(Word line, uint64_t *size)
{
    size_t digits = 0;
    for (*size = 0; digits < line.size && g_ascii_isxdigit(line.at[digits]); digits++) {
        if (*size >= MAX_LENGTH)
            return false;
        *size = *size * 16 + (uint64_t)g_ascii_xdigit_value(line.at[digits]);
    }
    return digits > 0 &&
           (digits == line.size || line.at[digits] == ';' || g_ascii_isspace(line.at[digits]));
}

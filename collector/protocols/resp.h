/* Reads the elements of Redis's serialisation protocol, RESP2 and RESP3. It is inline because it
 * runs for every argument of every command. */
#pragma once

#include "collector/protocols/keywords.h"

/* So much of a string is looked at, where it is looked at at all. */
enum { RESP_TEXT_BYTES = 256 };

typedef struct {
    uint8_t type;
    int64_t length;    /* of a bulk string or an aggregate; -1 for a null */
    uint64_t children; /* how many elements follow as part of it */
    Word text;         /* a line's, or the start of a bulk string if that was asked for */
} RespElement;

/* Reads the type and the number after it. Returns as Framer.step does. */
static inline int64_t resp_read_length(const uint8_t *bytes, size_t size, int64_t *length)
{
    enum { MAX_DIGITS = 12 };
    const bool is_null = size > 1 && bytes[1] == '-';
    const size_t first = 1U + is_null;
    size_t at = first;
    int64_t value = 0;
    for (; at < size && bytes[at] >= '0' && bytes[at] <= '9'; at++) {
        if (at > MAX_DIGITS)
            return STEP_INVALID;
        value = 10 * value + (bytes[at] - '0');
    }
    if (at + 2 > size)
        return at < size && bytes[at] != '\r' ? STEP_INVALID : STEP_NEEDS_MORE;
    if (at == first || bytes[at] != '\r' || bytes[at + 1] != '\n' || (is_null && value != 1))
        return STEP_INVALID;
    *length = is_null ? -1 : value;
    return (int64_t)at + 2;
}

static inline int64_t resp_read_bulk(const uint8_t *bytes, size_t size, bool wants_text,
                                     RespElement *element)
{
    const int64_t header = resp_read_length(bytes, size, &element->length);
    if (header <= 0 || element->length < 0)
        return header;
    const size_t end = (size_t)(header + element->length) + 2;
    if (element->length <= RESP_TEXT_BYTES) { /* The end of a longer one is skipped unseen. */
        if (end > size)
            return STEP_NEEDS_MORE;
        if (bytes[end - 2] != '\r' || bytes[end - 1] != '\n')
            return STEP_INVALID;
    }
    if (wants_text) {
        element->text =
            (Word){(const char *)bytes + header, (size_t)MIN(element->length, RESP_TEXT_BYTES)};
        if ((size_t)header + element->text.size > size)
            return STEP_NEEDS_MORE;
    }
    return (int64_t)end;
}

/* Reads one element, without its children. Returns as Framer.step does. */
static inline int64_t resp_read(const uint8_t *bytes, size_t size, bool wants_text,
                                RespElement *element)
{
    if (size == 0)
        return STEP_NEEDS_MORE;
    *element = (RespElement){.type = bytes[0], .text = {"", 0}};
    if (bytes[0] == '$' || bytes[0] == '=' || bytes[0] == '!')
        return resp_read_bulk(bytes, size, wants_text || bytes[0] == '!', element);
    switch (bytes[0]) {
    case '*': /* array */
    case '~': /* set */
    case '>': /* push */
    case '%': /* map */
    case '|': /* attributes, which are followed by the element that they describe */ {
        const int64_t header = resp_read_length(bytes, size, &element->length);
        const uint64_t count = (uint64_t)MAX(element->length, 0);
        element->children = bytes[0] == '%' ? 2 * count : bytes[0] == '|' ? 2 * count + 1 : count;
        return header;
    }
    case '+': /* simple string */
    case '-': /* error */
    case ':': /* integer */
    case ',': /* double */
    case '(': /* big number */
    case '#': /* boolean */
    case '_': /* null */ {
        const size_t rest = first_line(bytes + 1, size - 1, &element->text);
        if (rest == 0)
            return STEP_NEEDS_MORE;
        return rest == element->text.size + 2 ? (int64_t)rest + 1 : STEP_INVALID;
    }
    default:
        return STEP_INVALID;
    }
}

/* Reads the first element inside an aggregate, whose header has `header` bytes. */
static inline int64_t resp_peek_first(const FrameInput *input, int64_t header, RespElement *element)
{
    return resp_read(input->bytes + header, input->size - (size_t)header, true, element);
}

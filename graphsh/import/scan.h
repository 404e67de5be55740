/* Taking a line apart without copying it. A take_ function moves on only if it succeeds. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Part of a line. */
typedef struct {
    const char *start;
    size_t length;
} Span;

#define NO_SPAN ((Span){"", 0})

static inline Span span_between(const char *start, const char *end)
{
    return (Span){start, (size_t)(end - start)};
}

static inline Span span_of(const char *text)
{
    return (Span){text, strlen(text)};
}

static inline const char *span_end(Span span)
{
    return span.start + span.length;
}

static inline bool span_equal(Span left, Span right)
{
    return left.length == right.length && memcmp(left.start, right.start, left.length) == 0;
}

static inline bool span_is(Span span, const char *text)
{
    return span_equal(span, span_of(text));
}

static inline bool span_drop_suffix(Span *span, const char *suffix)
{
    size_t length = strlen(suffix);
    if (span->length < length || memcmp(span_end(*span) - length, suffix, length) != 0)
        return false;
    span->length -= length;
    return true;
}

/* The caller frees it. */
static inline char *span_copy(Span span)
{
    return g_strndup(span.start, span.length);
}

/* Returns the buffer's new text. */
static inline const char *span_assign(GString *buffer, Span span)
{
    return g_string_append_len(g_string_truncate(buffer, 0), span.start, (gssize)span.length)->str;
}

static inline bool is_blank(char letter)
{
    return letter == ' ' || letter == '\t';
}

static inline const char *skip_blanks(const char *at)
{
    while (is_blank(*at))
        at++;
    return at;
}

static inline Span span_trim_end(Span span)
{
    while (span.length > 0 && is_blank(span.start[span.length - 1]))
        span.length--;
    return span;
}

/* Most lines differ in their first byte, which spares the call. */
static inline bool begins_with(const char *line, const char *text)
{
    return !*text || (*line == *text && strncmp(line, text, strlen(text)) == 0);
}

static inline bool take_text(const char **at, const char *text)
{
    if (!begins_with(*at, text))
        return false;
    *at += strlen(text);
    return true;
}

/* Up to the next blank; empty at the end of the line. */
Span take_word(const char **at);

/* These fail for a number that does not fit. */
bool take_decimal(const char **at, uint64_t *number);
bool take_id(const char **at, uint32_t *number);  /* decimal, and at most INT32_MAX */
bool take_hex(const char **at, uint64_t *number); /* in lower case, without 0x */

/* If the span ends in `mark` and a decimal id, drops them. */
bool span_drop_id(Span *span, char mark, uint32_t *number);
/* Likewise for "+0x1f". */
bool span_drop_offset(Span *span, uint64_t *offset);

/* If the span ends in ":LINE" or ":LINE:COLUMN", drops that. */
bool span_drop_line(Span *span, uint32_t *line);

/* The '(' that the span's last byte closes, or NULL. */
const char *span_last_group(Span span);

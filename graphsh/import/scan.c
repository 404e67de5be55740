#include "graphsh/import/scan.h"

Span take_word(const char **at)
{
    const char *start = skip_blanks(*at), *end = start;
    while (*end && !is_blank(*end))
        end++;
    *at = end;
    return span_between(start, end);
}

bool take_decimal(const char **at, uint64_t *number)
{
    const char *next = *at;
    uint64_t value = 0;
    for (; g_ascii_isdigit(*next); next++)
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, *next - '0', &value))
            return false;
    if (next == *at)
        return false;
    *at = next;
    *number = value;
    return true;
}

bool take_id(const char **at, uint32_t *number)
{
    const char *next = *at;
    uint64_t value;
    if (!take_decimal(&next, &value) || value > INT32_MAX)
        return false;
    *at = next;
    *number = (uint32_t)value;
    return true;
}

static bool is_hex(char letter)
{
    return g_ascii_isxdigit(letter) && !g_ascii_isupper(letter);
}

bool take_hex(const char **at, uint64_t *number)
{
    const char *next = *at;
    uint64_t value = 0;
    for (; is_hex(*next); next++)
        value = value << 4 | (uint64_t)(*next <= '9' ? *next - '0' : *next - 'a' + 10);
    if (next == *at || next - *at > 16)
        return false;
    *at = next;
    *number = value;
    return true;
}

bool span_drop_id(Span *span, char mark, uint32_t *number)
{
    const char *digits = span_end(*span);
    while (digits > span->start && g_ascii_isdigit(digits[-1]))
        digits--;
    Span rest = span_between(span->start, digits);
    if (digits == span_end(*span) || !span_drop_suffix(&rest, (char[]){mark, '\0'}) ||
        !take_id(&digits, number))
        return false;
    *span = rest;
    return true;
}

bool span_drop_offset(Span *span, uint64_t *offset)
{
    const char *digits = span_end(*span);
    while (digits > span->start && is_hex(digits[-1]))
        digits--;
    Span rest = span_between(span->start, digits);
    if (!span_drop_suffix(&rest, "+0x") || !take_hex(&digits, offset))
        return false;
    *span = rest;
    return true;
}

bool span_drop_line(Span *span, uint32_t *line)
{
    if (!span_drop_id(span, ':', line))
        return false;
    span_drop_id(span, ':', line);
    return true;
}

const char *span_last_group(Span span)
{
    if (!span_drop_suffix(&span, ")"))
        return NULL;
    const char *open = memrchr(span.start, '(', span.length);
    if (!open || !memchr(open, ')', (size_t)(span_end(span) - open)))
        return open;
    size_t depth = 1;
    for (const char *at = span_end(span); at > span.start;) {
        at--;
        if (*at == ')')
            depth++;
        else if (*at == '(' && --depth == 0)
            return at;
    }
    return NULL;
}

#include "graphsh/import/lines.h"

#include "common/fail.h"

#include <inttypes.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0" /* in text pasted from a web page */
#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

enum { MAX_LINE_BYTES = 16 << 20 };

Lines lines_open(Stream *stream)
{
    return (Lines){.stream = stream, .text = g_string_new(NULL)};
}

void lines_close(Lines *lines)
{
    g_string_free(lines->text, true);
}

/* Passes a sequence that sets a terminal's colours or modes. */
static bool take_style(const char **at)
{
    const char *last = *at;
    if (!take_text(&last, "\033["))
        return false;
    last += strspn(last, "0123456789;?");
    if (!*last || !strchr("mKhl", *last))
        return false;
    *at = last + 1;
    return true;
}

static void clean(GString *text)
{
    if (!g_utf8_validate_len(text->str, text->len, NULL)) {
        g_autofree char *valid = g_utf8_make_valid(text->str, (gssize)text->len);
        g_string_assign(text, valid);
    }
    char *to = text->str;
    for (const char *from = to; *from;) {
        bool is_plain = g_ascii_isprint(*from);
        if (!is_plain && take_text(&from, NO_BREAK_SPACE))
            *to++ = ' ';
        else if (is_plain || (!take_text(&from, BYTE_ORDER_MARK) && !take_style(&from)))
            *to++ = *from++;
    }
    g_string_truncate(text, (gsize)(to - text->str));
}

/* The first line break from `at` on, or the end. Notes whether clean() is needed. */
static size_t find_break(Span held, size_t at, bool *is_plain)
{
    for (; at < held.length; at++) {
        for (uint64_t word; held.length - at > sizeof word; at += sizeof word) {
            memcpy(&word, held.start + at, sizeof word);
            word = GUINT64_FROM_LE(word);
            uint64_t unprintable = ((word - EACH_BYTE(' ')) | word) & EACH_BYTE(0x80);
            if (unprintable) {
                at += (size_t)__builtin_ctzll(unprintable) / 8;
                break;
            }
        }
        char letter = held.start[at];
        if (letter == '\n' || letter == '\r')
            break;
        if (letter != '\t' && !g_ascii_isprint(letter))
            *is_plain = false;
    }
    return at;
}

bool lines_next(Lines *lines, GError **error)
{
    bool is_plain = true;
    Span held;
    size_t stop = lines->next;
    for (;;) {
        held = stream_held(lines->stream);
        stop = find_break(held, stop, &is_plain);
        if (stop - lines->next > MAX_LINE_BYTES)
            return fail(error, "line %" PRIu64 " is longer than the limit of %d MiB",
                        lines->number + 1, MAX_LINE_BYTES >> 20);
        /* The byte after the break tells CR from CRLF. */
        if (stop + 1 < held.length || stream_has_ended(lines->stream))
            break;
        size_t used = lines->keeps_all ? 0 : lines->next;
        if (!stream_read(lines->stream, used, error))
            return false;
        lines->next -= used;
        stop -= used;
    }
    if (lines->next == held.length)
        return false;

    GString *text = lines->text;
    span_assign(text, span_between(held.start + lines->next, held.start + stop));
    if (!is_plain)
        clean(text);
    while (text->len > 0 && g_ascii_isspace(text->str[text->len - 1]))
        text->str[--text->len] = '\0';

    bool is_crlf = stop + 1 < held.length && memcmp(held.start + stop, "\r\n", 2) == 0;
    lines->next = MIN(stop + 1 + is_crlf, held.length);
    lines->number++;
    return true;
}

#include "graphsh/format/visible.h"

#include <string.h>

bool text_acts_on_terminal(gunichar character)
{
    GUnicodeType type = g_unichar_type(character);
    return type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT ||
           type == G_UNICODE_LINE_SEPARATOR || type == G_UNICODE_PARAGRAPH_SEPARATOR;
}

void text_append_visible(GString *line, const char *text)
{
    while (*text) {
        const char *end = text;
        while (g_ascii_isprint(*end))
            end++;
        if (end > text) {
            g_string_append_len(line, text, end - text);
            text = end;
            continue;
        }
        gunichar character = g_utf8_get_char_validated(text, -1);
        if (character < 0x80 || !g_unichar_validate(character)) {
            g_string_append_printf(line, "\\x%02x", (unsigned char)*text++);
            continue;
        }
        if (text_acts_on_terminal(character))
            g_string_append_printf(line, "\\u%04x", character);
        else
            g_string_append_unichar(line, character);
        text = g_utf8_next_char(text);
    }
}

static size_t width_at(const char *text)
{
    if ((unsigned char)*text < 0x80)
        return 1;
    gunichar character = g_utf8_get_char(text);
    return g_unichar_iszerowidth(character) ? 0 : g_unichar_iswide(character) ? 2 : 1;
}

size_t text_width(const char *text)
{
    size_t width = 0;
    for (; *text && (unsigned char)*text < 0x80; text++)
        width++;
    for (; *text; text = g_utf8_next_char(text))
        width += width_at(text);
    return width;
}

/* Where the longest start of `text` ends that is no wider than `width`. */
static const char *end_of_fit(const char *text, size_t width)
{
    for (; *text && width_at(text) <= width; text = g_utf8_next_char(text))
        width -= width_at(text);
    return text;
}

void text_shorten(GString *text, size_t width)
{
    size_t whole = text_width(text->str);
    if (whole <= width)
        return;
    const char *from = end_of_fit(text->str, width / 2), *to = from;
    for (; *to && whole + 1 > width; to = g_utf8_next_char(to))
        whole -= width_at(to);
    gssize at = from - text->str;
    g_string_insert(g_string_erase(text, at, to - from), at, "\u2026");
}

size_t text_break(const char *text, size_t width)
{
    const char *end = end_of_fit(text, width);
    if (!*end)
        return (size_t)(end - text);
    for (const char *at = end; at > text + (end - text) / 3; at--)
        if (*at == ' ' || at[-1] == ' ')
            return (size_t)(at - text);
    for (const char *at = end; at > text + (end - text) / 3; at--)
        if (strchr(":,</_", at[-1]) && *at != ':')
            return (size_t)(at - text);
    return (size_t)((end > text ? end : g_utf8_next_char(text)) - text);
}

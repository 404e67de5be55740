#include "viz/text.h"

#include <stdbool.h>

/* Graphviz's DOT reader refuses a string of 16 KB, and escaping makes text up to 8 times longer. */
enum { MAX_ESCAPED_BYTES = 12000 };

/* XML cannot hold some of these, and the format characters can reverse the text around them. */
static bool is_unprintable(gunichar character)
{
    GUnicodeType type = g_unichar_type(character);
    return type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT ||
           type == G_UNICODE_LINE_SEPARATOR || type == G_UNICODE_PARAGRAPH_SEPARATOR ||
           character == 0xFFFE || character == 0xFFFF;
}

static void append_escaped(GString *out, const char *text, const char *backslash,
                           const char *line_feed)
{
    size_t limit = out->len + MAX_ESCAPED_BYTES;
    for (; *text && out->len < limit; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        if (character == '\\')
            g_string_append(out, backslash);
        else if (character == '\n' && line_feed)
            g_string_append(out, line_feed);
        else if (character < 0x80 && strchr("&<>\"[]", (int)character))
            g_string_append_printf(out, "&#%u;", character);
        else if (is_unprintable(character))
            g_string_append_printf(out, character < 0x100 ? "%sx%02x" : "%su%04x", backslash,
                                   character);
        else
            g_string_append_unichar(out, character);
    }
    if (*text)
        g_string_append(out, "…");
}

void text_append_markup(GString *markup, const char *text)
{
    /* Graphviz expands \N, \G and the like even in markup, and rejects an element with no text. */
    append_escaped(markup, *text ? text : " ", "\\\\", NULL);
}

void text_append_in_font(GString *markup, const char *attributes, const char *text)
{
    g_string_append_printf(markup, "<FONT %s>", attributes);
    text_append_markup(markup, text);
    g_string_append(markup, "</FONT>");
}

char *text_tooltip(const char *text)
{
    /* A tooltip loses backslashes twice: once for line breaks, and once for \N and the like. */
    GString *tooltip = g_string_new(NULL);
    append_escaped(tooltip, text, "\\\\\\\\", "\\n");
    return g_string_free(tooltip, false);
}

int text_columns(gunichar character)
{
    if (is_unprintable(character))
        return g_snprintf(NULL, 0, character < 0x100 ? "\\x%02x" : "\\u%04x", character);
    return g_unichar_iswide(character) ? 2 : 1;
}

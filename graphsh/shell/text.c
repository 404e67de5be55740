#include "graphsh/shell/text.h"

#include "graphsh/model/progress.h"
#include "graphsh/shell/console.h"
#include "graphsh/view/label.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_COMPARED = 64 };

static TextFormat current_format;

TextFormat text_format(void)
{
    return current_format;
}

void text_set_format(TextFormat format)
{
    current_format = format;
}

bool text_acts_on_terminal(gunichar character)
{
    GUnicodeType type = g_unichar_type(character);
    return type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT ||
           type == G_UNICODE_LINE_SEPARATOR || type == G_UNICODE_PARAGRAPH_SEPARATOR;
}

void text_append_visible(GString *line, const char *text)
{
    while (*text) {
        if (g_ascii_isprint(*text)) {
            g_string_append_c(line, *text++);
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

void text_append_duration(GString *line, uint64_t time_ns)
{
    g_autofree char *duration = label_duration(time_ns);
    g_string_append(line, duration);
}

void text_print(const char *text)
{
    (void)fputs(text, stdout);
}

void text_print_heading(const char *text)
{
    bool is_bold = console_has_colour(STDOUT_FILENO);
    (void)printf("%s%s%s", is_bold ? STYLE_BOLD : "", text, is_bold ? STYLE_PLAIN : "");
}

void text_print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(GString) line = g_string_new(NULL);
    text_append_visible(line, text);
    text_print(g_string_append_c(line, '\n')->str);
}

void text_print_json(json_t *value)
{
    json_dumpf(value, stdout,
               JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    json_decref(value);
}

bool text_is_unwanted(void)
{
    return progress_interrupted() || console_is_closed() || ferror(stdout);
}

/* Edits, a swap of neighbours being one, with letter case ignored. */
static size_t edit_distance(const char *left, const char *right)
{
    g_autofree char *a = g_ascii_strdown(left, (gssize)strnlen(left, MAX_COMPARED));
    g_autofree char *b = g_ascii_strdown(right, (gssize)strnlen(right, MAX_COMPARED));
    size_t rows = strlen(a), columns = strlen(b);
    size_t cost[MAX_COMPARED + 1][MAX_COMPARED + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

const char *text_nearest(const char *typed, const char *const *names)
{
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    for (; *names; names++) {
        size_t distance = edit_distance(typed, *names);
        if (distance < least) {
            least = distance;
            nearest = *names;
        }
    }
    return nearest;
}

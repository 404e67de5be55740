#include "graphsh/shell/text.h"

#include "graphsh/view/label.h"

#include "graphsh/shell/shell.h"

#include <stdio.h>
#include <string.h>

enum { MAX_COMPARED = 64 };

static bool acts_on_terminal(gunichar character)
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
        if (acts_on_terminal(character))
            g_string_append_printf(line, "\\u%04x", character);
        else
            g_string_append_unichar(line, character);
        text = g_utf8_next_char(text);
    }
}

size_t text_width(const char *text)
{
    size_t width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        if (character < 0x80)
            width++;
        else if (!g_unichar_iszerowidth(character))
            width += g_unichar_iswide(character) ? 2 : 1;
    }
    return width;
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

void text_print_json(json_t *value)
{
    json_dumpf(value, stdout,
               JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    json_decref(value);
}

bool text_is_unwanted(void)
{
    return shell_interrupted() || ferror(stdout);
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

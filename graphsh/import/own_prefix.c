#include "graphsh/import/own_prefix.h"

enum {
    MAX_LINES = 10000,
    MAX_BYTES = 2 << 20,
    MAX_SEARCHED_LINE_BYTES = 4096,
    MAX_PREFIX_BYTES = 200,
    WINDOW_LINES = 3, /* one, and those before and after it */
};

/* Numbers and padding may differ from line to line. The last blank is the prefix's own, and any
 * after it are the line's indentation. */
static char *generalise(Span prefix)
{
    GString *source = g_string_new(NULL);
    for (const char *at = prefix.start; at < span_end(prefix);) {
        size_t digits = strspn(at, "0123456789"), blanks = strspn(at, " \t");
        if (digits + blanks > 0)
            g_string_append(source, digits > 0 ? "\\d+" : "[ \\t]+");
        else
            g_string_append_printf(source, "\\x%02x", (uint8_t)*at);
        at += MAX(digits + blanks, 1);
    }
    return g_string_free(g_string_append(source, "[ \\t]?"), false);
}

static bool is_claimed(const char *text, const Importer *const *importers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (importers[i]->claims && importers[i]->claims(text))
            return true;
    return false;
}

static bool begins(const char *prefix, const char *line)
{
    return g_regex_match_simple(prefix, line, G_REGEX_ANCHORED | G_REGEX_RAW, 0);
}

/* The longest prefix that ends a word or in a sign, leaves a line that is claimed, and also begins
 * one of the lines next to it. */
static char *prefix_of(char *const window[WINDOW_LINES], const Importer *const *importers,
                       size_t count)
{
    const char *line = window[1], *start = skip_blanks(line);
    for (const char *at = line + strnlen(line, MAX_PREFIX_BYTES); at > start; at--) {
        if (is_blank(at[-1]) || !(is_blank(*at) || strchr(":]|>", at[-1])) ||
            !is_claimed(at, importers, count))
            continue;
        g_autofree char *prefix = generalise(span_between(line, at));
        if (begins(prefix, window[0]) || begins(prefix, window[2]))
            return g_steal_pointer(&prefix);
    }
    return NULL;
}

/* The next line that is not blank, or "" past the part of the file that is searched. */
static char *next_line(Lines *lines)
{
    g_autoptr(GError) error = NULL;
    while (lines->lines_read < MAX_LINES && lines->next < MAX_BYTES && lines_next(lines, &error))
        if (lines->text->len > 0)
            return g_strndup(lines->text->str, MIN(lines->text->len, MAX_SEARCHED_LINE_BYTES));
    return g_strdup("");
}

/* perf's headings are claimed even with a prefix, so the line after a claimed one is tried too. */
char *own_prefix_find(Stream *stream, const Importer *const *importers, size_t count)
{
    g_auto(Lines) lines = lines_open(stream);
    lines.keeps_all = true;
    char *window[WINDOW_LINES] = {g_strdup(""), g_strdup(""), next_line(&lines)}, *prefix = NULL;
    bool is_last = false, is_claimed_whole = false;
    while (!prefix && !is_last && *window[2]) {
        g_free(window[0]);
        window[0] = window[1];
        window[1] = window[2];
        window[2] = next_line(&lines);
        is_last = is_claimed_whole;
        is_claimed_whole = is_claimed(window[1], importers, count);
        if (!is_claimed_whole)
            prefix = prefix_of(window, importers, count);
    }
    for (size_t i = 0; i < WINDOW_LINES; i++)
        g_free(window[i]);
    return prefix;
}

#include "graphsh/import/lines.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0" /* in text pasted from a web page */

Lines lines_open(const Input *input)
{
    return (Lines){input->bytes, input->bytes + input->size, g_string_new(NULL), 0};
}

void lines_close(Lines *lines)
{
    g_string_free(lines->text, true);
}

/* Removes the sequences that set a terminal's colours and modes. */
static void remove_styles(GString *text)
{
    char *to = strchr(text->str, '\033');
    if (!to)
        return;
    for (const char *from = to; *from;) {
        if (from[0] == '\033' && from[1] == '[') {
            const char *last = from + 2 + strspn(from + 2, "0123456789;?");
            if (*last && strchr("mKhl", *last)) {
                from = last + 1;
                continue;
            }
        }
        *to++ = *from++;
    }
    g_string_truncate(text, (gsize)(to - text->str));
}

bool lines_next(Lines *lines)
{
    const char *start = lines->next, *stop = start;
    if (start == lines->end)
        return false;
    while (stop < lines->end && *stop != '\n' && *stop != '\r')
        stop++;
    lines->next = stop < lines->end ? stop + 1 : stop;
    if (lines->next < lines->end && *stop == '\r' && *lines->next == '\n')
        lines->next++;
    lines->number++;

    GString *text = g_string_truncate(lines->text, 0);
    if (g_utf8_validate_len(start, (gsize)(stop - start), NULL)) {
        g_string_append_len(text, start, stop - start);
    } else {
        g_autofree char *valid = g_utf8_make_valid(start, stop - start);
        g_string_append(text, valid);
    }
    if (g_str_has_prefix(text->str, BYTE_ORDER_MARK))
        g_string_erase(text, 0, strlen(BYTE_ORDER_MARK));
    g_string_replace(text, NO_BREAK_SPACE, " ", 0);
    remove_styles(text);
    g_string_truncate(text, strlen(g_strchomp(text->str)));
    return true;
}

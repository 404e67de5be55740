#include "graphsh/import/gdb_frame.h"

#include <string.h>

#define BLANKS " \t"

const char *gdb_frame_number(const char *line, uint64_t *number)
{
    if (line[0] != '#' || !g_ascii_isdigit(line[1]))
        return NULL;
    char *end;
    *number = g_ascii_strtoull(line + 1, &end, 10);
    size_t blanks = strspn(end, BLANKS);
    return blanks > 0 || *end == '\0' ? end + blanks : NULL;
}

/* A name may hold spaces and parentheses too, but never " (" before NAME= or the frame's end. */
static bool opens_arguments(const char *inside)
{
    if (begins_with(inside, "..."))
        inside += strlen("...");
    if (*inside == ')')
        return inside[1] == '\0' || begins_with(inside, ") at ") || begins_with(inside, ") from ");
    size_t length = strcspn(inside, " ()<>,=*&");
    return length > 0 && inside[length] == '=';
}

static const char *find_arguments(const char *name)
{
    const char *at = strstr(name, " (");
    while (at && !opens_arguments(at + 2))
        at = strstr(at + 2, " (");
    return at;
}

/* The last ')' that `word` follows, or NULL. */
static const char *last_close_before(Span text, const char *word)
{
    const char *close = span_end(text);
    do
        close = memrchr(text.start, ')', (size_t)(close - text.start));
    while (close && !begins_with(close + 1, word));
    return close;
}

/* Read from the end, as the arguments may hold any text. */
static bool parse_location(const char *arguments, GdbFrame *frame)
{
    const char *end = arguments + strlen(arguments);
    if (end[-1] == ')')
        return true;
    const char *at = last_close_before(span_between(arguments, end), " at ");
    const char *from = last_close_before(span_between(at ? at : arguments, end), " from ");
    if (from) {
        frame->library = span_between(from + strlen(") from "), end);
        return !strchr(from, '"') && end[-1] != ',';
    }
    const char *colon = at ? strrchr(at, ':') : NULL;
    guint64 line;
    if (!colon || !g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT32_MAX, &line, NULL))
        return false;
    frame->file = span_between(at + strlen(") at "), colon);
    frame->line = (uint32_t)line;
    return true;
}

/* pt-eustack-resolver imitates gdb, but has no arguments:  NAME at FILE:LINE:COLUMN */
static bool parse_without_arguments(const char *text, GdbFrame *frame)
{
    const char *at = strstr(text, " at "), *from = strstr(text, " from ");
    if (from && from > text && (!at || from < at)) {
        frame->name = span_between(text, from);
        frame->library = span_of(from + strlen(" from "));
        return true;
    }
    if (g_str_has_suffix(text, " from")) { /* The address is in no file. */
        frame->name = (Span){text, strlen(text) - strlen(" from")};
        return true;
    }
    if (!at || at == text)
        return false;
    frame->name = span_between(text, at);
    frame->file = span_of(at + strlen(" at "));
    return span_drop_line(&frame->file, &frame->line);
}

bool gdb_frame_begins(const char *text)
{
    GdbFrame frame;
    if (gdb_frame_parse(text, &frame))
        return true;
    bool is_wrapped = find_arguments(text) || g_str_has_suffix(text, " (");
    if (!take_text(&text, "0x"))
        return is_wrapped;
    /* Before a long name's arguments gdb wraps too. Its addresses, unlike a sanitizer's, are
     * padded. */
    size_t digits = strspn(text, "0123456789abcdef");
    return begins_with(skip_blanks(text + digits), "in ") && (is_wrapped || digits == 16);
}

bool gdb_frame_parse(const char *text, GdbFrame *frame)
{
    *frame = (GdbFrame){.file = {"", 0}, .library = {"", 0}};
    if (begins_with(text, "0x")) {
        char *end;
        frame->has_address = true;
        frame->address = g_ascii_strtoull(text, &end, 16);
        text = end + strspn(end, BLANKS);
        if (!begins_with(text, "in "))
            return false;
        text += strlen("in ");
    }
    if (strcmp(text, "<signal handler called>") == 0 ||
        strcmp(text, "<function called from gdb>") == 0) {
        frame->is_mark = true;
        frame->name = span_between(text + 1, text + strlen(text) - 1);
        return true;
    }
    const char *arguments = find_arguments(text);
    if (!arguments)
        return frame->has_address && parse_without_arguments(text, frame);
    if (arguments == text)
        return false;
    frame->name = span_between(text, arguments);
    return parse_location(arguments, frame);
}

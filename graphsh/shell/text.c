#include "graphsh/shell/text.h"

#include "graphsh/format/label.h"
#include "graphsh/model/progress.h"
#include "graphsh/shell/console.h"

#include <stdio.h>
#include <unistd.h>

static TextFormat current_format;

TextFormat text_format(void)
{
    return current_format;
}

void text_set_format(TextFormat format)
{
    current_format = format;
}

void text_append_spaces(GString *line, size_t columns)
{
    const size_t end = line->len;
    memset(g_string_set_size(line, end + columns)->str + end, ' ', columns);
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

bool text_wants_json(void)
{
    return current_format != FORMAT_TEXT;
}

static bool are_notes_muted;

void text_mute_notes(bool on)
{
    are_notes_muted = on;
}

void text_note(const char *format, ...)
{
    if (are_notes_muted)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(GString) line = g_string_new(NULL);
    text_append_visible(line, message);
    console_note(line->str);
}

void text_note_error(const GError *error)
{
    g_autoptr(GString) line = g_string_new(
        console_has_colour(STDERR_FILENO) ? STYLE_RED "graphsh:" STYLE_PLAIN " " : "graphsh: ");
    text_append_visible(line, error->message);
    console_note(line->str);
}

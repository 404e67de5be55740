#include "collector/os/say.h"

#include <stdio.h>

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *text = g_utf8_make_valid(raw, -1);
    g_autoptr(GString) line = g_string_new("heddle: ");
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        const gunichar letter = g_utf8_get_char(at);
        g_string_append_unichar(line, g_unichar_iscntrl(letter) ? '?' : letter);
    }
    fprintf(stderr, "%s\n", line->str);
}

int say_failure(const GError *error)
{
    say("%s", error->message);
    return EXIT_OWN_FAILURE;
}

#include "collector/os/say.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

/* A hash of the progress line that is on the screen, or 0. Any thread may say something. */
static _Atomic guint shown;

void say_progress(const char *format, ...)
{
    /* This is false for a background job too. */
    if (tcgetpgrp(STDERR_FILENO) != getpgrp() || g_strcmp0(g_getenv("TERM"), "dumb") == 0)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = g_strconcat("heddle: ", text, " ", NULL);
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    /* A line that wraps could not be erased. A negative precision is no limit. */
    const guint hash = g_str_hash(line) | 1;
    if (atomic_exchange(&shown, hash) != hash)
        fprintf(stderr, ERASE_LINE "%.*s", window.ws_col - 1, line);
}

void say_progress_end(void)
{
    if (atomic_exchange(&shown, 0))
        (void)fputs(ERASE_LINE, stderr);
}

G_GNUC_PRINTF(3, 0)
static void print_line(FILE *stream, const char *prefix, const char *format, va_list arguments)
{
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    g_autofree char *text = g_utf8_make_valid(raw, -1);
    g_autoptr(GString) line = g_string_new(prefix);
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        const gunichar letter = g_utf8_get_char(at);
        g_string_append_unichar(line, g_unichar_iscntrl(letter) ? '?' : letter);
    }
    say_progress_end();
    fprintf(stream, "%s\n", line->str);
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(stderr, "heddle: ", format, arguments);
    va_end(arguments);
}

void say_answer(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(stdout, "", format, arguments);
    va_end(arguments);
}

int say_failure(const GError *error)
{
    say("%s", error->message);
    return EXIT_OWN_FAILURE;
}

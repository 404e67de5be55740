/* Makes text safe to show, and fits it to a width. */
#pragma once

#include <glib.h>
#include <stdbool.h>

bool text_acts_on_terminal(gunichar character);
/* Appends `text` with whatever a terminal would act on spelt out, as \x1b or \u202e. */
void text_append_visible(GString *line, const char *text);
/* The columns that UTF-8 text takes. */
size_t text_width(const char *text);
/* Puts an ellipsis for the middle of UTF-8 text that is wider than `width`. */
void text_shorten(GString *text, size_t width);
/* How many bytes of UTF-8 text to put on a line of `width`, breaking between words or the parts of
 * a name where it can. At least one character. */
size_t text_break(const char *text, size_t width);

/* Text into Graphviz attributes, such that it is drawn as it is. Control characters are drawn as
 * \xNN or \uNNNN. */
#pragma once

#include <glib.h>

/* Appends to an HTML-like label. */
void text_append_markup(GString *markup, const char *text);

/* The same, within a FONT element that has `attributes`. */
void text_append_in_font(GString *markup, const char *attributes, const char *text);

/* A value for the tooltip attribute. Line feeds stay line breaks. */
char *text_tooltip(const char *text);

/* How many characters of a fixed-pitch font it is drawn as, at most. */
int text_columns(gunichar character);

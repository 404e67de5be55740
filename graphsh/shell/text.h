/* Text for a terminal. A failed write to stdout is noticed once, when the command ends. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define STYLE_PLAIN "\033[m"
#define STYLE_BOLD "\033[1m"
#define STYLE_RED "\033[1;31m"

/* What reports are printed as. */
typedef enum { FORMAT_TEXT, FORMAT_JSON, FORMAT_CSV } TextFormat;
TextFormat text_format(void);
void text_set_format(TextFormat format);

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
/* To three figures: "950 ns", "12.3 µs", "4.00 s". */
void text_append_duration(GString *line, uint64_t time_ns);

void text_print(const char *text);
/* Prints one line, as text_append_visible() has it. */
void text_print_line(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* In bold, on a terminal that takes it. */
void text_print_heading(const char *text);
/* Prints a value in ASCII, with no line end, and takes it over. */
void text_print_json(json_t *value);
/* Whether to stop printing: the user has interrupted or left the pager, or stdout has failed. */
bool text_is_unwanted(void);

/* The one of `names`, which ends with NULL, that `typed` is most like. NULL if there are none. */
const char *text_nearest(const char *typed, const char *const *names);

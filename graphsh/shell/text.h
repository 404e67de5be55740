/* Text for a terminal. A failed write to stdout is noticed once, when the command ends. */
#pragma once

#include "graphsh/format/visible.h"
#include "graphsh/format/words.h"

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
/* For JSON or CSV, a reporting command prints one value or table, and nothing else to stdout. */
bool text_wants_json(void);

static inline const char *text_or_null(const char *text)
{
    return text && *text ? text : NULL;
}

void text_append_spaces(GString *line, size_t columns);

void text_print(const char *text);
/* Prints one line, as text_append_visible() has it. */
void text_print_line(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* In bold, on a terminal that takes it. */
void text_print_heading(const char *text);
/* Prints a value in ASCII, with no line end, and takes it over. */
void text_print_json(json_t *value);
/* Whether to stop printing: the user has interrupted or left the pager, or stdout has failed. */
bool text_is_unwanted(void);

/* Prints a remark that is no result as one line of stderr, with control characters escaped. */
void text_note(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* While this is on, text_note() prints nothing. */
void text_mute_notes(bool on);
void text_note_error(const GError *error);

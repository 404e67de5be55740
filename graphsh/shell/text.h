/* Text for a terminal. A failed write to stdout is noticed once, when the command ends. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Appends `text` with whatever a terminal would act on spelt out, as \x1b or \u202e. */
void text_append_visible(GString *line, const char *text);
/* The columns that UTF-8 text takes. */
size_t text_width(const char *text);
/* To three figures: "950 ns", "12.3 µs", "4.00 s". */
void text_append_duration(GString *line, uint64_t time_ns);

void text_print(const char *text);
/* Prints a value in ASCII, with no line end, and takes it over. */
void text_print_json(json_t *value);
/* Whether to stop printing: the user has interrupted, or stdout has failed. */
bool text_is_unwanted(void);

/* The one of `names`, which ends with NULL, that `typed` is most like. NULL if there are none. */
const char *text_nearest(const char *typed, const char *const *names);

/* Prints CSV that is safe to open in a spreadsheet. */
#pragma once

#include <glib.h>
#include <jansson.h>

/* These append one cell and its comma. An array or object becomes JSON text, and null nothing. */
void csv_append_text(GString *line, const char *text);
void csv_append_value(GString *line, const json_t *value);
/* Empties `line`. */
void csv_print_line(GString *line);

/* An array of objects is a row for each, under all their keys; anything else is a single row. */
void csv_print_json(json_t *value);

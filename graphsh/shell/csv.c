#include "graphsh/shell/csv.h"

#include "graphsh/shell/text.h"

#include <string.h>

/* Some spreadsheets skip blanks first, and some take the full-width signs too. */
static bool looks_like_formula(const char *text)
{
    while (g_unichar_isspace(g_utf8_get_char(text)))
        text = g_utf8_next_char(text);
    return *text && g_utf8_strchr("=+-@\uff1d\uff0b\uff0d\uff20", -1, g_utf8_get_char(text));
}

void csv_append_text(GString *line, const char *text)
{
    g_autoptr(GString) cell = g_string_new(NULL);
    text_append_visible(cell, text);
    if (looks_like_formula(cell->str))
        g_string_prepend_c(cell, '\'');
    if (strpbrk(cell->str, "\",; ")) {
        g_string_replace(cell, "\"", "\"\"", 0);
        g_string_append_c(g_string_prepend_c(cell, '"'), '"');
    }
    g_string_append_c(g_string_append(line, cell->str), ',');
}

void csv_append_value(GString *line, const json_t *value)
{
    if (json_is_string(value)) {
        csv_append_text(line, json_string_value(value));
        return;
    }
    g_autofree char *text =
        value && !json_is_null(value)
            ? json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))
            : NULL;
    if (json_is_array(value) || json_is_object(value))
        csv_append_text(line, text);
    else
        g_string_append_c(g_string_append(line, text ?: ""), ',');
}

void csv_print_line(GString *line)
{
    if (line->len > 0) {
        line->str[line->len - 1] = '\n';
        text_print(line->str);
    }
    g_string_truncate(line, 0);
}

void csv_print_json(json_t *value)
{
    json_auto_t *rows = json_is_array(value) ? value : json_pack("[o]", value);
    json_auto_t *columns = json_object();
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(rows); i++)
        json_object_update_missing(columns, json_array_get(rows, i));
    for (void *at = json_object_iter(columns); at; at = json_object_iter_next(columns, at))
        csv_append_text(line, json_object_iter_key(at));
    csv_print_line(line);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (!json_is_object(row))
            csv_append_value(line, row);
        else
            for (void *at = json_object_iter(columns); at; at = json_object_iter_next(columns, at))
                csv_append_value(line, json_object_get(row, json_object_iter_key(at)));
        csv_print_line(line);
    }
}

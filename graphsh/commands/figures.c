#include "graphsh/commands/figures.h"

#include "common/fail.h"
#include "graphsh/format/label.h"

Cell figures_weight_cell(const Weights *weights, uint64_t value)
{
    if (weights_cost_unit(weights))
        return COST_CELL(weights_amount(weights, (double)value));
    return g_str_equal(weights_unit(weights).unit, "nanoseconds") ? DURATION_CELL(value)
                                                                  : INTEGER_CELL(value);
}

Cell figures_mark_bounds(Cell duration, DurationBounds bounds, BoundText *text)
{
    static const char *const marks[] = {"", "≤", "≥", "~"};
    if (bounds == DURATION_EXACT || duration.kind != CELL_DURATION)
        return duration;
    g_autoptr(GString) amount = g_string_new(marks[bounds]);
    label_append_duration(amount, duration.integer);
    g_strlcpy(text->text, amount->str, sizeof text->text);
    duration.shown = text->text;
    return duration;
}

bool figures_read_limit(const char *option, uint32_t *limit, GError **error)
{
    guint64 rows = text_wants_json() ? 0 : FIGURES_DEFAULT_ROWS;
    if (option && !g_ascii_string_to_unsigned(option, 10, 0, UINT32_MAX, &rows, NULL))
        return fail(error, "--limit takes a whole number, or 0 for all, not '%s'", option);
    *limit = rows ? (uint32_t)rows : UINT32_MAX;
    return true;
}

void figures_note_limit(uint32_t rows, uint32_t limit)
{
    if (rows > limit)
        text_note("%u of %u rows; --limit 0 prints all", limit, rows);
}

bool figures_read_choice(const char *name, const char *choices, const char *option, uint32_t *index,
                         GError **error)
{
    g_auto(GStrv) words = g_strsplit(choices, "|", -1);
    for (*index = 0; words[*index]; ++*index)
        if (!option || g_ascii_strcasecmp(option, words[*index]) == 0)
            return true;
    return fail(error, "%s takes %s, not '%s'", name, choices, option);
}

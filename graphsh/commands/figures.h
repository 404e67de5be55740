/* For the commands that print weights. */
#pragma once

#include "graphsh/profile/weights.h"
#include "graphsh/shell/table.h"

#define LIMIT_OPTION   \
    {                  \
        "--limit", "N" \
    }

enum { FIGURES_DEFAULT_ROWS = 20 };

/* The whole number in JSON; in text, a duration if it is one. */
Cell figures_weight_cell(const Weights *weights, uint64_t value);

/* Reads --limit, which may be NULL. Without it people get the first rows, and programs all. */
bool figures_read_limit(const char *option, uint32_t *limit, GError **error);
/* After the table, says so if some were left out. */
void figures_note_limit(uint32_t rows, uint32_t limit);

/* Reads an option that is one of `choices`, as its row has them: "self|total". Gives its index, and
 * 0 for NULL. */
bool figures_read_choice(const char *name, const char *choices, const char *option, uint32_t *index,
                         GError **error);

typedef struct {
    char text[32];
} BoundText;

/* Puts ≤, ≥ or ~ before a duration that is not exact. The cell borrows `text`. */
Cell figures_mark_bounds(Cell duration, DurationBounds bounds, BoundText *text);

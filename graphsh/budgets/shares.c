/* The lines of a report of totals. */
#include "common/order.h"
#include "common/plural.h"
#include "graphsh/budgets/totals.h"

enum { WHOLE = 100 * 100 };

typedef struct {
    TotalsLine *line;
    double remainder;
} Rounding;

static int compare_roundings(const void *left, const void *right)
{
    const Rounding *a = left, *b = right;
    return COMPARE(b->remainder, a->remainder);
}

/* Each share is rounded down, and the rest goes to those with the largest remainders. */
static void apportion(GArray *lines, double total)
{
    g_autoptr(GArray) roundings = g_array_sized_new(false, false, sizeof(Rounding), lines->len);
    uint32_t given = 0;
    for (guint i = 0; i < lines->len; i++) {
        TotalsLine *line = &g_array_index(lines, TotalsLine, i);
        const double exact = line->centre.total / total * WHOLE;
        line->share = (uint32_t)exact;
        given += line->share;
        g_array_append_vals(roundings, &(Rounding){line, exact - line->share}, 1);
    }
    g_array_sort(roundings, compare_roundings);
    for (guint i = 0; i < roundings->len && given < WHOLE; i++, given++)
        g_array_index(roundings, Rounding, i).line->share++;
}

GArray *totals_lines(const Totals *totals, uint32_t limit)
{
    GArray *lines = ARRAY_OF(TotalsLine);
    TotalsLine rest = {.centre.key = NO_ID};
    for (guint i = 0; i < totals->centres->len && totals_centre(totals, i)->total > 0; i++) {
        const Centre *centre = totals_centre(totals, i);
        if (i < limit) {
            g_array_append_vals(lines, &(TotalsLine){.centre = *centre}, 1);
            continue;
        }
        rest.others++;
        rest.centre.total += centre->total;
        for (PriceKind kind = 0; kind < PRICE_KINDS; kind++)
            rest.centre.charge.parts[kind] += centre->charge.parts[kind];
    }
    if (rest.others > 0)
        g_array_append_val(lines, rest);
    apportion(lines, totals->total);
    return lines;
}

char *totals_line_name(const Totals *totals, const TotalsLine *line, bool is_brief)
{
    return line->others ? g_strdup_printf("(%u other%s)", line->others, plural(line->others))
                        : totals_name(totals, &line->centre, is_brief);
}

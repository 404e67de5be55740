/* The lines of a ledger's report. */
#include "graphsh/budgets/ledger.h"

enum { WHOLE = 100 * 100 };

typedef struct {
    LedgerLine *line;
    double remainder;
} Claim;

static int compare_claims(const void *left, const void *right)
{
    const Claim *a = left, *b = right;
    return (a->remainder < b->remainder) - (a->remainder > b->remainder);
}

/* Each share is rounded down, and what is left goes to those that lost most. */
static void apportion(GArray *lines, double total)
{
    g_autoptr(GArray) claims = g_array_sized_new(false, false, sizeof(Claim), lines->len);
    uint32_t given = 0;
    for (guint i = 0; i < lines->len; i++) {
        LedgerLine *line = &g_array_index(lines, LedgerLine, i);
        const double exact = line->centre.total / total * WHOLE;
        line->share = (uint32_t)exact;
        given += line->share;
        g_array_append_vals(claims, &(Claim){line, exact - line->share}, 1);
    }
    g_array_sort(claims, compare_claims);
    for (guint i = 0; i < claims->len && given < WHOLE; i++, given++)
        g_array_index(claims, Claim, i).line->share++;
}

GArray *ledger_lines(const Ledger *ledger, uint32_t limit)
{
    GArray *lines = g_array_new(false, false, sizeof(LedgerLine));
    LedgerLine rest = {.centre.key = NO_ID};
    for (guint i = 0; i < ledger->centres->len && ledger_centre(ledger, i)->total > 0; i++) {
        const Centre *centre = ledger_centre(ledger, i);
        if (i < limit) {
            g_array_append_vals(lines, &(LedgerLine){.centre = *centre}, 1);
            continue;
        }
        rest.others++;
        rest.centre.total += centre->total;
        for (PriceKind kind = 0; kind < PRICE_KINDS; kind++)
            rest.centre.charge.parts[kind] += centre->charge.parts[kind];
    }
    if (rest.others > 0)
        g_array_append_val(lines, rest);
    apportion(lines, ledger->total);
    return lines;
}

char *ledger_line_name(const Ledger *ledger, const LedgerLine *line, bool is_brief)
{
    return line->others ? g_strdup_printf("(%u other%s)", line->others, line->others > 1 ? "s" : "")
                        : ledger_name(ledger, &line->centre, is_brief);
}

#include "graphsh/budgets/budget.h"

#include "common/fail.h"
#include "graphsh/format/amounts.h"

#include <math.h>

const char *budget_parse_comparison(Budget *budget, const char *text, GError **error)
{
    static const Budget comparisons[] = {
        {"<=", BELOW | EQUAL, 0}, {">=", ABOVE | EQUAL, 0}, {"==", EQUAL, 0},
        {"<", BELOW, 0},          {">", ABOVE, 0},
    };
    const size_t length = strspn(text, "<=>!");
    const char *number = text + length + strspn(text + length, " ");
    for (size_t i = 0; i < G_N_ELEMENTS(comparisons); i++) {
        *budget = comparisons[i];
        if (strlen(budget->symbol) == length && g_str_has_prefix(text, budget->symbol))
            return *number || fail(error, "a number must follow %s", budget->symbol) ? number
                                                                                     : NULL;
    }
    fail(error, "a budget begins with <, <=, >, >= or ==, not with '%s'", text);
    return NULL;
}

bool budget_parse(Budget *budget, const char *text, const Metric *metric, GError **error)
{
    const char *number = budget_parse_comparison(budget, text, error);
    return number && metric_parse(metric, number, &budget->limit, error);
}

Verdict budget_judge(const Budget *budget, double least, double most)
{
    const double limit = budget->limit;
    const uint32_t possible = (least < limit ? BELOW : 0) | (most > limit ? ABOVE : 0) |
                              (least <= limit && limit <= most ? EQUAL : 0);
    return !(possible & ~budget->allowed)  ? VERDICT_PASSED
           : !(possible & budget->allowed) ? VERDICT_FAILED
                                           : VERDICT_OPEN;
}

RequestChoice budget_choose_request(const Budget *budget, const Totals *totals, double percentile)
{
    g_autoptr(GPtrArray) requests = g_ptr_array_new(); /* the largest first */
    uint32_t misses = 0;
    for (guint i = 0; i < totals->centres->len; i++) {
        const Centre *centre = totals_centre(totals, i);
        if (centre->key >= CENTRE_OF_CPU)
            continue;
        g_ptr_array_add(requests, (void *)centre);
        misses += budget_judge(budget, centre->total, centre->total) == VERDICT_FAILED;
    }
    if (requests->len == 0)
        return (RequestChoice){0};
    if (percentile == EVERY_REQUEST) {
        const bool is_high = ((const Centre *)requests->pdata[0])->total > budget->limit;
        percentile = budget->allowed & BELOW || (budget->allowed == EQUAL && is_high) ? 100 : 0;
    }
    const uint32_t rank = (uint32_t)ceil(amount_round(percentile * requests->len / 100));
    return (RequestChoice){requests->pdata[requests->len - MAX(rank, 1)], requests->len, misses};
}

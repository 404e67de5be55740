/* Compares what was measured with a limit. Where calls may be missing, the truth lies in an
 * interval above the measured value, and there is a verdict only if all of it gives the same. */
#pragma once

#include "graphsh/budgets/totals.h"

typedef enum { BELOW = 1 << 0, EQUAL = 1 << 1, ABOVE = 1 << 2 } Relation;

typedef struct {
    const char *symbol; /* "<=" */
    uint32_t allowed;   /* Relation bits */
    double limit;
} Budget;

/* `text` is the comparison and the number, as in "<= 5 ms". */
bool budget_parse(Budget *budget, const char *text, const Metric *metric, GError **error);
/* Reads all but the limit, and returns the text of that, or NULL. */
const char *budget_parse_comparison(Budget *budget, const char *text, GError **error);

typedef enum { VERDICT_PASSED, VERDICT_FAILED, VERDICT_OPEN } Verdict;

Verdict budget_judge(const Budget *budget, double least, double most);

typedef struct {
    const Centre *request; /* the one that is judged; NULL if there is none */
    uint32_t count;        /* of the requests */
    uint32_t misses;       /* how many of them are outside the budget */
} RequestChoice;

#define EVERY_REQUEST (-1.0)

/* Chooses from totals by request: the one at a percentile, by nearest rank. For EVERY_REQUEST, it
 * is the one furthest outside the budget, or else nearest to its edge. */
RequestChoice budget_choose_request(const Budget *budget, const Totals *totals, double percentile);

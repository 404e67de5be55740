/* Prints the outcome of a check. */
#pragma once

#include "graphsh/budgets/totals.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/table.h"

typedef struct {
    const char *text;    /* what was checked */
    const char *finding; /* what was measured */
    bool has_passed;
    bool is_complete; /* nothing that could count is missing */
    /* These two are taken over. */
    json_t *fields;       /* an object */
    json_t *contributors; /* objects with a name, and with the line that text has as "shown" */
} CheckReport;

/* Prints it, and tells the shell. */
void check_report(Shell *shell, const CheckReport *report);

/* Joins the words from that parameter onwards: an operator, a number and a unit. For g_free(). */
char *check_join_budget(const Arguments *arguments, size_t comparison);

json_t *check_list_contributors(const Totals *totals);
/* A whole number is written as one. */
json_t *check_json_number(double value);

bool check_deadlocks(Shell *shell, bool as_recorded, GError **error);

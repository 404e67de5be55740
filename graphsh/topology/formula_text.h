/* Formulas and figures as text. The caller frees every result. */
#pragma once

#include "graphsh/topology/formula.h"

/* `unit` is as in SampleUnit, and gives "12.3 ms" or "4.50 kB"; NULL gives the bare number. */
char *formula_text_amount(double value, const char *unit);

/* Of a formula that holds: "2*n+1", "n*(n-1)/2", "3.12*n*log2(n)+40". One that is exact has no
 * units, and none has anything but arithmetic if `unit` is NULL. */
char *formula_text_expression(const Formula *formula, const char *parameter, const char *unit);
/* "3..17", or "3" */
char *formula_text_interval(const Formula *formula, const char *unit);
/* "exact", "±4%", "no fit" or "too few runs" */
char *formula_text_verdict(const Formula *formula);
/* All that must be said: "2*n+1", "~3.12*n ±4% (observed 12..101)", "3..17 (no fit)". */
char *formula_text_whole(const Formula *formula, const char *parameter, const char *unit);
/* "2001" or "~3120". NULL if the formula does not hold, or is below 0 there. */
char *formula_text_at(const Formula *formula, uint64_t n, const char *unit);

/* The simplest formula in one parameter that fits some measurements. doc/reference/topology.md has
 * the rules. */
#pragma once

#include "graphsh/topology/fraction.h"

#include <glib.h>
#include <stdint.h>

typedef enum { TERM_ONE, TERM_N, TERM_N_LOG_N, TERM_SQUARE, TERM_CUBE, TERM_KINDS } Term;

static const int FORMULA_POWERS[TERM_KINDS] = {0, 1, 1, 2, 3};

typedef enum { FIT_TOO_FEW, FIT_NONE, FIT_APPROXIMATE, FIT_EXACT } FitKind;

static const char *const FIT_NAMES[] = {"too few runs", "no fit", "approximate", "exact"};

typedef struct {
    uint64_t n, value;
} Observation;

typedef struct {
    FitKind kind;
    uint32_t runs;
    uint64_t least, most;           /* of the values */
    Fraction exact[TERM_KINDS];     /* the coefficients, with FIT_EXACT */
    double approximate[TERM_KINDS]; /* with that, and with FIT_APPROXIMATE */
    double error;                   /* the worst run's distance from it, as a share of its value */
    int exponent;                   /* all the above count steps of 10^exponent, as in FigureInfo */
} Formula;

/* The observations are in order of n. A time is never exact, unless it is always 0. */
Formula formula_fit(const Observation *observations, uint32_t count, bool is_time);

static inline bool formula_holds(const Formula *formula)
{
    return formula->kind >= FIT_APPROXIMATE;
}

/* These take a formula that holds. The first is undefined if the formula, or the logarithm, is not
 * exact. */
Fraction formula_exactly_at(const Formula *formula, uint64_t n);
double formula_at(const Formula *formula, uint64_t n);

#include "graphsh/topology/formula.h"

#include <math.h>

#define COUNT_TOLERANCE 0.10
#define TIME_TOLERANCE 0.20
/* How many times smaller a later formula's error must be, to displace a simpler one that fits. */
#define DECISIVE_GAIN 5

enum {
    MAX_TERMS = 4,
    LEAST_SIZES_TO_GROW = 3, /* a line goes through any two points */
    MAX_BARE_DENOMINATOR = 6,
    MAX_COEFFICIENT_BITS = 63,
};

/* The terms of a formula, highest first. */
typedef struct {
    uint32_t count;
    Term terms[MAX_TERMS];
} TermSet;

/* Simplest first. */
static const TermSet TERM_SETS[] = {
    {1, {TERM_ONE}},
    {1, {TERM_N}},
    {2, {TERM_N, TERM_ONE}},
    {1, {TERM_N_LOG_N}},
    {2, {TERM_N_LOG_N, TERM_ONE}},
    {2, {TERM_N_LOG_N, TERM_N}},
    {3, {TERM_N_LOG_N, TERM_N, TERM_ONE}},
    {1, {TERM_SQUARE}},
    {2, {TERM_SQUARE, TERM_ONE}},
    {2, {TERM_SQUARE, TERM_N}},
    {3, {TERM_SQUARE, TERM_N, TERM_ONE}},
    {1, {TERM_CUBE}},
    {2, {TERM_CUBE, TERM_ONE}},
    {2, {TERM_CUBE, TERM_N}},
    {2, {TERM_CUBE, TERM_SQUARE}},
    {3, {TERM_CUBE, TERM_N, TERM_ONE}},
    {3, {TERM_CUBE, TERM_SQUARE, TERM_ONE}},
    {3, {TERM_CUBE, TERM_SQUARE, TERM_N}},
    {4, {TERM_CUBE, TERM_SQUARE, TERM_N, TERM_ONE}},
};

/* The runs at one value of the parameter. */
typedef struct {
    uint64_t n, least, most;
    double mean;
} Size;

typedef struct {
    const Size *sizes;
    uint32_t count;
} Series;

static double term_at(Term term, uint64_t n)
{
    return pow((double)n, FORMULA_POWERS[term]) *
           (term == TERM_N_LOG_N && n > 0 ? log2((double)n) : 1);
}

static Fraction term_exactly_at(Term term, uint64_t n)
{
    Fraction value = fraction_whole(1);
    for (int i = 0; i < FORMULA_POWERS[term]; i++)
        value = fraction_multiply(value, fraction_whole(n));
    if (term != TERM_N_LOG_N || n == 0)
        return value;
    return fraction_multiply(value, (Fraction){__builtin_ctzll(n), (n & (n - 1)) == 0});
}

Fraction formula_exactly_at(const Formula *formula, uint64_t n)
{
    Fraction sum = {0, formula->kind == FIT_EXACT};
    for (Term term = 0; term < TERM_KINDS; term++)
        if (formula->exact[term].numerator != 0)
            sum = fraction_add(sum,
                               fraction_multiply(formula->exact[term], term_exactly_at(term, n)));
    return sum;
}

double formula_at(const Formula *formula, uint64_t n)
{
    double sum = 0;
    for (Term term = 0; term < TERM_KINDS; term++)
        sum += formula->approximate[term] * term_at(term, n);
    return sum;
}

static bool can_test(const TermSet *set, Series series)
{
    return series.count > set->count &&
           (set->terms[0] == TERM_ONE || series.count >= LEAST_SIZES_TO_GROW);
}

/* Finds the coefficients from the largest sizes, by Gauss-Jordan elimination. */
static void solve_exactly(const TermSet *set, Series series, Formula *formula)
{
    const uint32_t width = set->count;
    Fraction rows[MAX_TERMS][MAX_TERMS + 1];
    for (uint32_t row = 0; row < width; row++) {
        const Size *size = &series.sizes[series.count - 1 - row];
        for (uint32_t column = 0; column < width; column++)
            rows[row][column] = term_exactly_at(set->terms[column], size->n);
        rows[row][width] = fraction_whole(size->most);
    }
    /* These terms are independent at any distinct positive sizes, so no pivot is 0. */
    for (uint32_t pivot = 0; pivot < width; pivot++) {
        for (uint32_t row = 0; row < width; row++) {
            const Fraction factor = fraction_divide(rows[row][pivot], rows[pivot][pivot]);
            for (uint32_t column = pivot; row != pivot && column <= width; column++)
                rows[row][column] = fraction_subtract(
                    rows[row][column], fraction_multiply(factor, rows[pivot][column]));
        }
    }
    for (uint32_t row = 0; row < width; row++)
        formula->exact[set->terms[row]] = fraction_divide(rows[row][width], rows[row][row]);
}

/* With only one size to spare, small noisy counts often fit odd coefficients by chance. */
static bool is_believable(const TermSet *set, Series series, Fraction coefficient)
{
    const Wide limit = (Wide)1 << MAX_COEFFICIENT_BITS;
    const bool is_barely_tested = series.count == set->count + 1 && set->terms[0] > TERM_N;
    return !fraction_is_undefined(coefficient) && coefficient.numerator < limit &&
           coefficient.numerator > -limit &&
           coefficient.denominator <=
               (is_barely_tested && set->count > 1 ? MAX_BARE_DENOMINATOR : INT32_MAX);
}

static bool fit_exactly(const TermSet *set, Series series, Formula *formula)
{
    Formula trial = *formula;
    trial.kind = FIT_EXACT;
    solve_exactly(set, series, &trial);
    for (uint32_t i = 0; i < set->count; i++) {
        const Fraction coefficient = trial.exact[set->terms[i]];
        if (!is_believable(set, series, coefficient))
            return false;
        trial.approximate[set->terms[i]] =
            (double)coefficient.numerator / (double)coefficient.denominator;
    }
    if (set->terms[0] > TERM_N && trial.exact[set->terms[0]].numerator <= 0)
        return false;
    for (uint32_t i = 0; i < series.count; i++) {
        const Size *size = &series.sizes[i];
        const Fraction value = formula_exactly_at(&trial, size->n);
        if (size->least != size->most || value.denominator != 1 || value.numerator != size->most)
            return false;
    }
    *formula = trial;
    return true;
}

/* Three figures, as it is printed, so that the error is that of the formula which the user sees. */
static double round_off(double value)
{
    const double unit = value == 0 ? 1 : pow(10, floor(log10(fabs(value))) - 2);
    return round(value / unit) * unit;
}

/* Least squares of the relative errors, so that small runs count as much as large ones. */
static void solve_nearly(const TermSet *set, Series series, Formula *formula)
{
    const uint32_t width = set->count;
    long double rows[MAX_TERMS][MAX_TERMS + 1] = {{0}};
    for (uint32_t i = 0; i < series.count; i++) {
        const Size *size = &series.sizes[i];
        const long double scale = MAX(size->mean, 1);
        for (uint32_t row = 0; row < width; row++) {
            const long double own = term_at(set->terms[row], size->n) / scale;
            for (uint32_t column = 0; column < width; column++)
                rows[row][column] += own * term_at(set->terms[column], size->n) / scale;
            rows[row][width] += own * size->mean / scale;
        }
    }
    for (uint32_t pivot = 0; pivot < width; pivot++) {
        for (uint32_t row = 0; row < width; row++) {
            const long double factor = rows[row][pivot] / rows[pivot][pivot];
            for (uint32_t column = pivot; row != pivot && column <= width; column++)
                rows[row][column] -= factor * rows[pivot][column];
        }
    }
    for (uint32_t row = 0; row < width; row++)
        formula->approximate[set->terms[row]] =
            round_off((double)(rows[row][width] / rows[row][row]));
}

static double share_off(double observed, double expected)
{
    return observed == expected ? 0
           : expected > 0       ? fabs(observed - expected) / expected
                                : INFINITY;
}

/* Sets the formula's error, and returns its misfit: how far it is from the runs at any one size. */
static double measure_error(Series series, Formula *formula)
{
    double misfit = 0;
    for (uint32_t i = 0; i < series.count; i++) {
        const double least = (double)series.sizes[i].least, most = (double)series.sizes[i].most;
        const double expected = formula_at(formula, series.sizes[i].n);
        formula->error =
            fmax(formula->error, fmax(share_off(least, expected), share_off(most, expected)));
        misfit = fmax(misfit, share_off(CLAMP(expected, least, most), expected));
    }
    return misfit;
}

static void fit_nearly(Series series, double tolerance, Formula *formula)
{
    const Formula blank = *formula;
    uint32_t terms = 0; /* of the best so far */
    for (size_t i = 0; i < G_N_ELEMENTS(TERM_SETS); i++) {
        const TermSet *set = &TERM_SETS[i];
        /* Noise is easier to fit than an exact count, so a curve of several terms needs two sizes
         * to spare. */
        const bool is_well_tested = series.count >= set->count + 2;
        const bool is_flexible = set->count > 1 && set->terms[0] > TERM_N;
        if (!can_test(set, series) || (is_flexible && !is_well_tested))
            continue;
        Formula trial = blank;
        trial.kind = FIT_APPROXIMATE;
        solve_nearly(set, series, &trial);
        const double misfit = measure_error(series, &trial);
        if (!(trial.approximate[set->terms[0]] > 0) || misfit > tolerance || trial.error >= 1)
            continue;
        if (terms == 0 || (trial.error * DECISIVE_GAIN < formula->error &&
                           (set->count <= terms || is_well_tested))) {
            *formula = trial;
            terms = set->count;
        }
    }
}

static Series group_by_size(const Observation *observations, uint32_t count, Size *sizes)
{
    uint32_t length = 0;
    for (uint32_t i = 0, runs = 0; i < count; i++) {
        const uint64_t value = observations[i].value;
        if (i == 0 || observations[i].n != observations[i - 1].n) {
            sizes[length++] = (Size){observations[i].n, value, value, 0};
            runs = 0;
        }
        Size *size = &sizes[length - 1];
        size->least = MIN(size->least, value);
        size->most = MAX(size->most, value);
        size->mean += ((double)value - size->mean) / ++runs;
    }
    return (Series){sizes, length};
}

Formula formula_fit(const Observation *observations, uint32_t count, bool is_time)
{
    g_autofree Size *sizes = g_new(Size, count);
    const Series series = group_by_size(observations, count, sizes);
    Formula formula = {.kind = series.count < LEAST_SIZES_TO_GROW ? FIT_TOO_FEW : FIT_NONE,
                       .runs = count,
                       .least = count > 0 ? UINT64_MAX : 0};
    for (uint32_t i = 0; i < count; i++) {
        formula.least = MIN(formula.least, observations[i].value);
        formula.most = MAX(formula.most, observations[i].value);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(TERM_SETS) && (!is_time || formula.most == 0); i++)
        if (can_test(&TERM_SETS[i], series) && fit_exactly(&TERM_SETS[i], series, &formula))
            return formula;
    /* Two values that are merely close are no sign of a constant. */
    if (formula.kind == FIT_NONE)
        fit_nearly(series, is_time ? TIME_TOLERANCE : COUNT_TOLERANCE, &formula);
    return formula;
}

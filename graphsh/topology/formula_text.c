#include "graphsh/topology/formula_text.h"

#include "graphsh/format/amounts.h"
#include "graphsh/format/label.h"

#include <inttypes.h>
#include <math.h>

#define LARGEST_PLAIN 1e15

char *formula_text_amount(double value, const char *unit)
{
    const bool is_plain = value >= 100 && value < LARGEST_PLAIN;
    if (unit && g_str_equal(unit, "nanoseconds") && value >= 100 && value < (double)INT64_MAX)
        return label_duration((uint64_t)round(value));
    if (unit && g_str_equal(unit, "bytes") && is_plain)
        return label_bytes((uint64_t)round(value));
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(number, sizeof number, is_plain ? "%.0f" : "%.3g", value);
    if (!unit || g_str_equal(unit, "count"))
        return g_strdup(number);
    return g_strconcat(number, " ",
                       g_str_equal(unit, "nanoseconds") ? "ns"
                       : g_str_equal(unit, "bytes")     ? "B"
                                                        : unit,
                       NULL);
}

static void append_power(GString *text, const char *parameter, int power)
{
    g_string_append(text, parameter);
    if (power > 1)
        g_string_append_printf(text, "^%d", power);
}

/* The term divided by the parameter to the power `lowered`. */
static void append_term(GString *text, bool is_negative, const char *coefficient, Term term,
                        const char *parameter, int lowered)
{
    const int power = FORMULA_POWERS[term] - lowered;
    const bool stands_alone = power == 0 && term != TERM_N_LOG_N;
    g_string_append(text, is_negative ? "-" : text->len > 0 ? "+" : "");
    if (stands_alone || !g_str_equal(coefficient, "1"))
        g_string_append_printf(text, "%s%s", coefficient, stands_alone ? "" : "*");
    if (power > 0)
        append_power(text, parameter, power);
    if (term == TERM_N_LOG_N)
        g_string_append_printf(text, "%slog2(%s)", power > 0 ? "*" : "", parameter);
}

static char *spell(Wide value)
{
    GString *digits = g_string_new(NULL);
    do
        g_string_prepend_c(digits, (char)('0' + ABS((int)(value % 10))));
    while ((value /= 10) != 0);
    return g_string_free(digits, false);
}

/* The formula divided by `factor` and a power of the parameter, which leaves whole coefficients. */
static char *sum_of_terms(const Formula *formula, const char *parameter, Fraction factor,
                          int lowered)
{
    GString *text = g_string_new(NULL);
    for (Term term = TERM_KINDS; term-- > 0;) {
        if (formula->exact[term].numerator == 0)
            continue;
        const Wide coefficient = fraction_divide(formula->exact[term], factor).numerator;
        g_autofree char *digits = spell(coefficient);
        append_term(text, coefficient < 0, digits, term, parameter, lowered);
    }
    return g_string_free(text->len > 0 ? text : g_string_append_c(text, '0'), false);
}

/* With fractions, what the terms share is taken out: 3*n*(n-1)/2. */
static char *exact_expression(const Formula *formula, const char *parameter)
{
    Fraction factor = fraction_whole(0);
    int terms = 0, lowest = 0;
    for (Term term = TERM_KINDS; term-- > 0;) {
        if (formula->exact[term].numerator == 0)
            continue;
        factor = fraction_common_measure(factor, formula->exact[term]);
        lowest = FORMULA_POWERS[term];
        terms++;
    }
    if (factor.denominator == 1)
        return sum_of_terms(formula, parameter, fraction_whole(1), 0);
    g_autofree char *numerator = spell(factor.numerator);
    g_autofree char *denominator = spell(factor.denominator);
    g_autofree char *sum = sum_of_terms(formula, parameter, factor, terms > 1 ? lowest : 0);
    GString *text = g_string_new(NULL);
    if (factor.numerator != 1)
        g_string_printf(text, "%s*", numerator);
    if (terms > 1 && lowest > 0) {
        append_power(text, parameter, lowest);
        g_string_append_c(text, '*');
    }
    g_string_append_printf(text, terms > 1 ? "(%s)/%s" : "%s/%s", sum, denominator);
    return g_string_free(text, false);
}

static char *spell_steps(const Formula *formula, double steps)
{
    return g_strdup_printf("%.*g", AMOUNT_DIGITS, amount_of_steps(steps, formula->exponent));
}

char *formula_text_expression(const Formula *formula, const char *parameter, const char *unit)
{
    if (formula->kind == FIT_EXACT && (formula->exponent == 0 || formula->most == 0))
        return exact_expression(formula, parameter);
    GString *text = g_string_new(NULL);
    for (Term term = TERM_KINDS; term-- > 0;) {
        const double coefficient = formula->approximate[term];
        g_autofree char *amount = formula->exponent ? spell_steps(formula, fabs(coefficient))
                                                    : formula_text_amount(fabs(coefficient), unit);
        if (coefficient != 0)
            append_term(text, coefficient < 0, amount, term, parameter, 0);
    }
    return g_string_free(text, false);
}

/* Only times are rounded. */
static char *observed(const Formula *formula, uint64_t value, const char *unit)
{
    if (formula->exponent)
        return spell_steps(formula, (double)value);
    return unit && g_str_equal(unit, "nanoseconds") ? label_duration(value)
                                                    : g_strdup_printf("%" PRIu64, value);
}

char *formula_text_interval(const Formula *formula, const char *unit)
{
    g_autofree char *least = observed(formula, formula->least, unit);
    g_autofree char *most = observed(formula, formula->most, unit);
    return formula->least == formula->most ? g_strdup(least) : g_strconcat(least, "..", most, NULL);
}

char *formula_text_verdict(const Formula *formula)
{
    return formula->kind == FIT_APPROXIMATE
               ? g_strdup_printf("±%.0f%%", MAX(1, ceil(formula->error * 100)))
               : g_strdup(FIT_NAMES[formula->kind]);
}

char *formula_text_whole(const Formula *formula, const char *parameter, const char *unit)
{
    g_autofree char *interval = formula_text_interval(formula, unit);
    g_autofree char *verdict = formula_text_verdict(formula);
    if (!formula_holds(formula))
        return g_strdup_printf("%s (%s)", interval, verdict);
    g_autofree char *expression = formula_text_expression(formula, parameter, unit);
    return formula->kind == FIT_EXACT
               ? g_steal_pointer(&expression)
               : g_strdup_printf("~%s %s (observed %s)", expression, verdict, interval);
}

char *formula_text_at(const Formula *formula, uint64_t n, const char *unit)
{
    const Fraction exact = formula_exactly_at(formula, n);
    if (exact.denominator == 1)
        return exact.numerator < 0 ? NULL
               : formula->exponent ? spell_steps(formula, (double)exact.numerator)
                                   : spell(exact.numerator);
    if (!formula_holds(formula) || formula_at(formula, n) < 0)
        return NULL;
    g_autofree char *amount =
        formula_text_amount(amount_of_steps(formula_at(formula, n), formula->exponent), unit);
    return g_strconcat("~", amount, NULL);
}

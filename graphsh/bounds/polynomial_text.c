#include "graphsh/bounds/polynomial_text.h"

#include "graphsh/format/amounts.h"

#include <math.h>

enum { MAX_DENOMINATOR = 1024, ROUNDED_DIGITS = 6 };

/* Up to here, a whole number survives amount_round(). */
#define LARGEST_EXACT 1e13

double polynomial_round(double value, bool is_count)
{
    if (value >= LARGEST_EXACT)
        return value < 0x1p53 ? ceil(value) : value * (1 + 1e-12);
    return is_count ? floor(amount_round(value)) : amount_round(value);
}

static void append_number(GString *text, double number)
{
    const double exact = amount_round(number);
    if (number < LARGEST_EXACT && exact == floor(exact)) {
        g_string_append_printf(text, "%.0f", exact);
        return;
    }
    const double step = exp10(floor(log10(number)) + 1 - ROUNDED_DIGITS);
    const double steps =
        number < 0x1p53 ? amount_round(number / step) : number / step * (1 + 1e-12);
    g_string_append_printf(text, "%.*g", ROUNDED_DIGITS, ceil(steps) * step);
}

/* 1 if there is none. */
static int denominator_of(double factor)
{
    for (int denominator = 1; denominator <= MAX_DENOMINATOR && factor < 1e6; denominator++) {
        const double numerator = amount_round(factor * denominator);
        if (numerator == floor(numerator))
            return denominator;
    }
    return 1;
}

char *polynomial_text(const Polynomial *polynomial, bool is_count,
                      const char *(*name_of)(VariableId, const void *data), const void *data)
{
    GString *text = g_string_new(NULL);
    bool is_whole = true;
    for (const Monomial *term = polynomial->terms; term < polynomial->terms + polynomial->count;
         term++) {
        double factor = term->factor;
        if (is_count && term->degree == 0)
            factor =
                is_whole ? polynomial_round(factor, true) : ceil(polynomial_round(factor, false));
        if (factor == 0)
            continue;
        const int denominator = is_count ? denominator_of(factor) : 1;
        const bool has_number = term->degree == 0 || amount_round(factor * denominator) != 1;
        is_whole &= factor == floor(factor);
        g_string_append(text, text->len ? "+" : "");
        if (has_number)
            append_number(text, factor * denominator);
        for (uint32_t i = 0; i < term->degree; i++)
            g_string_append_printf(text, "%s%s", has_number || i ? "*" : "",
                                   name_of(term->variables[i], data));
        if (denominator > 1)
            g_string_append_printf(text, "/%d", denominator);
    }
    g_string_append(text, text->len ? "" : "0");
    return g_string_free(text, false);
}

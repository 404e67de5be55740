/* Exact rational numbers. A result that is too large, or is divided by 0, is void, and so is all
 * that is worked out from it. */
#pragma once

#include <stdbool.h>

typedef __int128 Wide;

/* In lowest terms. The denominator is positive or, if it is void, 0. */
typedef struct {
    Wide numerator, denominator;
} Fraction;

static inline Fraction fraction_whole(Wide value)
{
    return (Fraction){value, 1};
}

static inline bool fraction_is_void(Fraction a)
{
    return a.denominator == 0;
}

static inline bool fraction_is_zero(Fraction a)
{
    return a.numerator == 0 && !fraction_is_void(a);
}

Fraction fraction_add(Fraction a, Fraction b);
Fraction fraction_subtract(Fraction a, Fraction b);
Fraction fraction_multiply(Fraction a, Fraction b);
Fraction fraction_divide(Fraction a, Fraction b);
/* The largest number of which both are whole multiples. */
Fraction fraction_common_measure(Fraction a, Fraction b);

/* Exact rational numbers. Overflow or division by 0 gives an undefined value, which propagates as
 * NaN does. */
#pragma once

#include <stdbool.h>

typedef __int128 Wide;

/* In lowest terms. The denominator is positive or, if it is undefined, 0. */
typedef struct {
    Wide numerator, denominator;
} Fraction;

static inline Fraction fraction_whole(Wide value)
{
    return (Fraction){value, 1};
}

static inline bool fraction_is_undefined(Fraction a)
{
    return a.denominator == 0;
}

Fraction fraction_add(Fraction a, Fraction b);
Fraction fraction_subtract(Fraction a, Fraction b);
Fraction fraction_multiply(Fraction a, Fraction b);
Fraction fraction_divide(Fraction a, Fraction b);
/* The largest number of which both are whole multiples. */
Fraction fraction_common_measure(Fraction a, Fraction b);

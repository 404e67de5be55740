#include "graphsh/topology/fraction.h"

static const Fraction UNDEFINED = {0, 0};

static Wide common_divisor(Wide a, Wide b)
{
    while (b != 0) {
        const Wide rest = a % b;
        a = b;
        b = rest;
    }
    return a < 0 ? -a : a;
}

static Fraction reduce(Wide numerator, Wide denominator)
{
    /* Short of the type's limit, so that every value can be negated. */
    const Wide limit = (Wide)1 << 126;
    if (denominator == 0 || numerator > limit || numerator < -limit || denominator > limit ||
        denominator < -limit)
        return UNDEFINED;
    const Wide divisor = common_divisor(numerator, denominator) * (denominator < 0 ? -1 : 1);
    return (Fraction){numerator / divisor, denominator / divisor};
}

Fraction fraction_add(Fraction a, Fraction b)
{
    if (fraction_is_undefined(a) || fraction_is_undefined(b))
        return UNDEFINED;
    const Wide shared = common_divisor(a.denominator, b.denominator);
    Wide left, right, numerator, denominator;
    if (__builtin_mul_overflow(a.numerator, b.denominator / shared, &left) ||
        __builtin_mul_overflow(b.numerator, a.denominator / shared, &right) ||
        __builtin_add_overflow(left, right, &numerator) ||
        __builtin_mul_overflow(a.denominator, b.denominator / shared, &denominator))
        return UNDEFINED;
    return reduce(numerator, denominator);
}

Fraction fraction_subtract(Fraction a, Fraction b)
{
    return fraction_add(a, (Fraction){-b.numerator, b.denominator});
}

Fraction fraction_multiply(Fraction a, Fraction b)
{
    const Fraction left = reduce(a.numerator, b.denominator);
    const Fraction right = reduce(b.numerator, a.denominator);
    Wide numerator, denominator;
    if (__builtin_mul_overflow(left.numerator, right.numerator, &numerator) ||
        __builtin_mul_overflow(left.denominator, right.denominator, &denominator))
        return UNDEFINED;
    return reduce(numerator, denominator);
}

Fraction fraction_divide(Fraction a, Fraction b)
{
    return fraction_is_undefined(b) ? UNDEFINED
                                    : fraction_multiply(a, reduce(b.denominator, b.numerator));
}

Fraction fraction_common_measure(Fraction a, Fraction b)
{
    if (fraction_is_undefined(a) || fraction_is_undefined(b))
        return UNDEFINED;
    const Fraction inverse =
        fraction_multiply(reduce(a.denominator, common_divisor(a.denominator, b.denominator)),
                          fraction_whole(b.denominator));
    return fraction_divide(fraction_whole(common_divisor(a.numerator, b.numerator)), inverse);
}

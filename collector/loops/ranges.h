/* The integers that a value can stand for. A value is exact only modulo a power of 2, so every step
 * from one to the other shows that it does not wrap, or wraps only downwards. */
#pragma once

#include "collector/loops/facts.h"
#include "collector/loops/linear.h"

typedef __int128 Wide;

typedef struct {
    Wide low, high;
    Linear upper; /* a second upper bound, in the function's arguments; it may be unknown */
} Interval;

typedef struct {
    Interval as[2]; /* unsigned, and signed */
} Range;

/* What counting a loop has found. All zeros say nothing. */
struct Rounds {
    bool is_counted;
    bool is_relied_on; /* a range has been derived from it */
    Interval count;    /* of jumps back to the head; its `upper` is 0 or more where it is entered */
    /* If `bits` is not 0: what its test looks at, and all that this can be. */
    uint32_t bits;
    Value tested;
    Interval tested_values;
};

/* Of the low 8, 16, 32 or 64 bits. It takes a limited time, and is the wider for it. */
Range range_find(Values *values, Value value, unsigned bits, const Fact *facts);

/* Of high - low, as integers in that reading. */
Interval range_of_gap(Values *values, Value low, Value high, unsigned bits, bool is_signed,
                      const Fact *facts);

/* All that the bits can hold. */
Interval interval_of_type(unsigned bits, bool is_signed);
/* The more useful of its two upper bounds; unknown if neither is of use. */
Linear interval_most(const Interval *interval);
Interval interval_plus(Interval interval, Wide constant);
Interval interval_hull(Interval one, Interval other);
/* Rounds down. */
Interval interval_divide(Interval interval, Wide divisor);

/* What each round adds to the low bits of a carried atom. False if that is no constant. */
bool carried_step(Values *values, const Atom *atom, unsigned bits, int64_t *step);

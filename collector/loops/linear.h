/* Arithmetic on upper bounds. A result is unknown if an operand is, or if it grows too large to be
 * of use. */
#pragma once

#include "trace/summary.h"

/* Above this a constant is taken to come from the width of a type, and not from the program. */
#define LINEAR_LARGEST_CONSTANT 0x1p24

Linear linear_variable(Parametric variable);
Linear linear_plus(Linear linear, double constant);
/* `factor` is above 0. */
Linear linear_scale(Linear linear, double factor);
Linear linear_add(Linear left, Linear right);
Linear linear_max(Linear left, Linear right);

/* Whether `one` is likely to be the lower. Either would be true. */
bool linear_is_better(const Linear *one, const Linear *other);

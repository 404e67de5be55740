/* Upper bounds as text. What cannot be written exactly is rounded up. */
#pragma once

#include "graphsh/bounds/polynomial.h"

/* "157*arg1+52", "3*arg1*arg2/4". It has no negative factor. The caller frees the result. */
char *polynomial_text(const Polynomial *polynomial, bool is_count,
                      const char *(*name_of)(VariableId, const void *data), const void *data);

/* A value without the noise of binary fractions. A count is whole. */
double polynomial_round(double value, bool is_count);

/* Restates a callee's bound in terms of its caller. */
#pragma once

#include "graphsh/bounds/unknowns.h"

typedef struct {
    Unknowns *unknowns;
    const ScanCall *call;
    PassedArguments passed;
} Substitution;

/* An argument of which the call knows nothing becomes an unknown. The result may have negative
 * factors, and then holds only where the call is made. */
const Polynomial *substitute_arguments(const Polynomial *callee, Substitution *substitution);

/* `linear` is known. */
const Polynomial *polynomial_of_linear(const Linear *linear);
